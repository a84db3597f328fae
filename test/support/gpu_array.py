"""The least array library for the stand-in driver that has DLPack's table of C functions."""

import ctypes
import math
from ctypes import POINTER, c_int, c_int32, c_int64, c_void_p, py_object
from typing import ClassVar

import numpy as np
from support import stand_in

CUDA = 2
CONTEXT = stand_in.create("cuCtxGetCurrent")
CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4}
KINDS = {code: kind for kind, code in CODES.items()}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class GpuArray:
    #: The current stream, and all that `allocate` has made.
    stream = None
    allocated: ClassVar = []

    def __init__(self, array, device=0):
        self.shape, self.dtype, self.device = array.shape, array.dtype, device
        # Leaves the thread's context as it was, also if it had none.
        stand_in.call("cuCtxPushCurrent_v2", CONTEXT)
        self.address = stand_in.upload(array) if array.size else c_void_p()
        stand_in.create("cuCtxPopCurrent_v2")
        self.sizes, self.strides = (c_int64 * array.ndim)(*array.shape), None

    def __dlpack_device__(self):
        return CUDA, self.device

    def numpy(self):
        return stand_in.download(self.address, self.shape, self.dtype)


@ctypes.PYFUNCTYPE(c_int, POINTER(DLTensor), POINTER(c_void_p), c_void_p, c_void_p)
def allocate(prototype, managed, _context, _set_error):
    """The managed tensor is opaque to its caller, so here it is just a number."""
    wanted = prototype.contents
    shape, dtype = wanted.shape[: wanted.ndim], np.dtype(f"{KINDS[wanted.code]}{wanted.bits}")
    garbage = np.full(math.prod(shape) * dtype.itemsize, 0xFF, np.uint8)
    GpuArray.allocated.append(GpuArray(garbage.view(dtype).reshape(shape), wanted.device_id))
    managed[0] = len(GpuArray.allocated)
    return 0


@ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(c_void_p))
def import_managed(managed, result):
    array = GpuArray.allocated[managed - 1]
    ctypes.pythonapi.Py_IncRef(py_object(array))
    result[0] = id(array)
    return 0


@ctypes.PYFUNCTYPE(c_int, py_object, POINTER(DLTensor))
def export_view(array, view):
    element = CODES[array.dtype.name.rstrip("0123456789")], 8 * array.dtype.itemsize, 1
    layout = array.sizes, array.strides, 0
    view[0] = DLTensor(array.address, CUDA, array.device, len(array.shape), *element, *layout)
    return 0


@ctypes.PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
def get_stream(_device_type, _device_id, stream):
    stream[0] = GpuArray.stream
    return 0


class ExchangeApi(ctypes.Structure):
    _fields_ = (("version", ctypes.c_uint32 * 2), ("previous", c_void_p), ("table", c_void_p * 5))


FUNCTIONS = [allocate, None, import_managed, export_view, get_stream]
API = ExchangeApi((1, 3), None, tuple(ctypes.cast(function, c_void_p) for function in FUNCTIONS))
NAME = b"dlpack_exchange_api"
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
GpuArray.__dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(API), NAME, None)

"""Calls the stand-in CUDA driver, which `%{stand-in}` puts on the library path."""

import ctypes
import functools
import os
import re
import tempfile
import traceback
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
PROGRAMMATIC_STREAM_SERIALIZATION = 6
TENSOR_MAP_UINT16 = 1
TENSOR_MAP_BYTES = 128


class DriverError(Exception):
    """Holds the name of a CUresult."""


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint), ("value", c_uint64 * 8))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", c_uint),
    )


@functools.cache
def driver():
    """The library, with the primary context current."""
    library = ctypes.CDLL("libcuda.so.1")
    context = c_void_p()
    assert library.cuInit(0) == 0
    assert library.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return library


def call(function, *arguments):
    if code := getattr(driver(), function)(*arguments):
        name = ctypes.c_char_p()
        driver().cuGetErrorName(code, byref(name))
        raise DriverError(name.value.decode())


def create(function, *arguments):
    """Calls a function whose first argument receives a handle or an address."""
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


def upload(array):
    array = np.ascontiguousarray(array)
    address = create("cuMemAlloc_v2", c_size_t(array.nbytes))
    call("cuMemcpyHtoD_v2", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    return address


def download(address, shape, dtype):
    array = np.empty(shape, dtype)
    call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
    return array


def tensor_map(address, shape, box, swizzle):
    """Describes a row-major matrix of 16-bit elements."""
    storage = ctypes.create_string_buffer(2 * TENSOR_MAP_BYTES)
    result = (ctypes.c_char * TENSOR_MAP_BYTES).from_buffer(
        storage, -ctypes.addressof(storage) % 64
    )
    sizes, strides = (c_uint64 * 2)(*shape[::-1]), (c_uint64 * 1)(2 * shape[1])
    box, steps = (c_uint * 2)(*box[::-1]), (c_uint * 2)(1, 1)
    layout = (sizes, strides, box, steps, 0, swizzle, 0, 0)
    call("cuTensorMapEncodeTiled", result, TENSOR_MAP_UINT16, 2, address, *layout)
    return result


def load(ptx, shared=None):
    """The first kernel of `ptx`, allowed `shared` bytes of dynamic shared memory."""
    library = create("cuLibraryLoadData", ptx.encode(), None, None, 0, None, None, 0)
    kernel = create("cuLibraryGetKernel", library, re.search(r"\.entry (\w+)", ptx)[1].encode())
    if shared is not None:
        call("cuKernelSetAttribute", MAX_DYNAMIC_SHARED_SIZE_BYTES, shared, kernel, 0)
    return kernel


def launch(kernel, grid, threads, arguments, *, shared=0, stream=None, dependent=False):
    """`arguments` are ctypes values."""
    attribute = LaunchAttribute(PROGRAMMATIC_STREAM_SERIALIZATION, (1,))
    grid = (*grid, 1, 1)[:3]
    config = LaunchConfig(
        grid, (threads, 1, 1), shared, stream, ctypes.pointer(attribute), dependent
    )
    pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("cuLaunchKernelEx", byref(config), kernel, pointers, None)


def assert_faults(pattern, function, *arguments, **keywords):
    """Calls `function` in a child process, since the fault of a kernel is sticky.

    `pattern` must match what the driver prints, followed by the name of its error.
    """
    with tempfile.TemporaryFile("w+") as log:
        if (child := os.fork()) == 0:
            os.dup2(log.fileno(), 2)
            try:
                function(*arguments, **keywords)
                call("cuCtxSynchronize")
            except DriverError as error:
                os.write(2, str(error).encode())
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        _, status = os.waitpid(child, 0)
        log.seek(0)
        text = log.read()
    assert status == 0 and re.search(pattern, text, re.S), f"expected {pattern!r}, got {text!r}"

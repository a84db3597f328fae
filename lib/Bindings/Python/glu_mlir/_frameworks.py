"""What DLPack leaves to each array library. No library is imported before its caller has."""

import functools
import math
import operator
import sys
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ._native import BFloat16Bits

_BFLOAT16 = ml_dtypes.bfloat16
_UINT16 = np.dtype(np.uint16)
_DLPACK_CPU = 1
# JAX copies a NumPy array that is less aligned.
_JAX_ALIGNMENT = 64


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(_BFLOAT16 if name == "bfloat16" else name)


def encode_scalar(value: Any, dtype: str, index: int) -> bytes:
    """The bytes of the scalar argument at `index`."""
    is_float = "float" in dtype
    if not hasattr(value, "__float__" if is_float else "__index__") and dtype != "bool":
        raise TypeError(f"argument {index} must be a scalar of {dtype}, not {type(value).__name__}")
    if dtype == "bool" and value not in (False, True):
        raise TypeError(f"argument {index} must be True or False, not {value!r}")
    convert = float if is_float else bool if dtype == "bool" else operator.index
    try:
        return np.array(convert(value), numpy_dtype(dtype)).tobytes()
    except OverflowError as error:
        raise ValueError(f"argument {index} is out of the range of {dtype}") from error


class Framework:
    """The methods that the native module calls. As they stand here, results are NumPy's."""

    def lend(self, array: Any) -> object:
        """An object that exports the elements of `array`, or None."""
        return array if hasattr(array, "__dlpack__") else None

    def compact(self, array: Any) -> object:
        """A row-major copy."""
        if array.__dlpack_device__()[0] != _DLPACK_CPU:
            raise ValueError(f"a {type(array).__name__} that is not on the CPU must be contiguous")
        return np.array(np.from_dlpack(array), order="C")

    def claim(self, array: Any) -> None:
        """Comes before a write to `array`, and raises if that is not allowed."""
        raise TypeError(f"out cannot be a {type(array).__name__}")

    def empty(self, shape: tuple[int, ...], dtype: str, gpu: int | None) -> object:
        """An array of this framework, or one for `adopt`, or None to let DLPack allocate."""
        return np.empty(shape, numpy_dtype(dtype))

    def adopt(self, array: NDArray[Any]) -> object:
        """An array of this framework on the same memory."""
        return array


class _Exchanging(Framework):
    """Any library that has DLPack's table of C functions."""

    def lend(self, array: Any) -> object:
        return array

    def claim(self, array: Any) -> None:
        """The table has no way to say that an array is read-only."""

    def empty(self, shape: tuple[int, ...], dtype: str, gpu: int | None) -> object:
        return None


class _NumPy(Framework):
    def lend(self, array: Any) -> object:
        # DLPack cannot describe strides that are not whole elements.
        if not array.flags.aligned:
            array = array.copy()
        return BFloat16Bits(array.view(_UINT16)) if array.dtype.type is _BFLOAT16 else array

    def compact(self, array: Any) -> object:
        return np.array(array, order="C")

    def claim(self, array: Any) -> None:
        if not array.flags.writeable:
            raise ValueError("out is read-only")
        if not array.flags.aligned:
            raise ValueError("out is not aligned")


class _Torch(Framework):
    def __init__(self) -> None:
        self._torch = sys.modules["torch"]
        self._cpu = self._torch.device("cpu")

    def lend(self, array: Any) -> object:
        if array.requires_grad and self._torch.is_grad_enabled():
            raise RuntimeError(
                "a tensor requires gradients, which a compiled function does not compute; "
                "use torch.no_grad() or detach it"
            )
        # DLPack would add the offset to the null address of a fake or a freed storage.
        if array.storage_offset() and array.numel() and not array.untyped_storage().data_ptr():
            raise ValueError("a tensor has no memory behind it")
        # DLPack cannot say that elements are yet to be negated.
        return array.resolve_neg() if array.is_neg() else array

    def compact(self, array: Any) -> object:
        return array.clone(memory_format=self._torch.contiguous_format)

    def claim(self, array: Any) -> None:
        if array.is_neg():
            raise ValueError("out is a negated view")
        self._torch.autograd.graph.increment_version(array)

    def empty(self, shape: tuple[int, ...], dtype: str, gpu: int | None) -> object:
        torch = self._torch
        device = self._cpu if gpu is None else torch.device("cuda", gpu)
        return torch.empty(size=shape, dtype=getattr(torch, dtype), device=device)

    def adopt(self, array: NDArray[Any]) -> object:
        torch = self._torch
        return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))


class _Jax(Framework):
    def __init__(self) -> None:
        self._jax = jax = sys.modules["jax"]
        self._cpu = jax.sharding.SingleDeviceSharding(jax.local_devices(backend="cpu")[0])

    def lend(self, array: Any) -> object:
        # The buffer protocol is several times faster, but has no bfloat16 and no GPU.
        if array.dtype.type is not _BFLOAT16:
            try:
                return memoryview(array)
            except (BufferError, TypeError):
                pass
        return array

    def claim(self, array: Any) -> None:
        raise TypeError("out cannot be a JAX array, since those never change")

    def empty(self, shape: tuple[int, ...], dtype: str, gpu: int | None) -> object:
        element = numpy_dtype(dtype)
        if self._jax.dtypes.canonicalize_dtype(element) != element:
            raise TypeError(f"a result is of {dtype}, for which JAX needs jax_enable_x64")
        memory = np.empty(math.prod(shape) * element.itemsize + _JAX_ALIGNMENT, np.uint8)
        return np.ndarray(shape, element, memory, -memory.ctypes.data % _JAX_ALIGNMENT)

    def adopt(self, array: NDArray[Any]) -> object:
        # Twice as fast as `from_dlpack` or `device_put`.
        return self._jax.make_array_from_callback(array.shape, self._cpu, lambda _: array)


@functools.cache
def framework_of(kind: type) -> Framework:
    """The framework of the arrays of one class."""
    if issubclass(kind, np.ndarray | np.generic):
        return _NumPy() if kind is np.ndarray else framework_of(np.ndarray)
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return _Torch() if kind is torch.Tensor else framework_of(torch.Tensor)
    if (jax := sys.modules.get("jax")) and issubclass(kind, jax.Array):
        return _Jax()
    return _Exchanging() if hasattr(kind, "__dlpack_c_exchange_api__") else Framework()

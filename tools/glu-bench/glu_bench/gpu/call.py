"""Calls a compiled kernel, by the convention of glu-c/Abi.h."""

import contextlib
import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int64, c_void_p

from .driver import Buffer, Driver
from .manifest import BUNDLE, Cell, Kernel

MAX_RANK = 8


class KernelError(Exception):
    pass


class GluTensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("rank", c_int64), ("sizes", c_int64 * MAX_RANK))


class GluContext(ctypes.Structure):
    _fields_ = (
        ("parallelFor", c_void_p),
        ("pool", c_void_p),
        ("threads", c_int64),
        ("scratch", c_void_p),
        ("scratchBytes", c_int64),
        ("message", c_char_p),
        ("stream", c_void_p),
    )


class Call(contextlib.ExitStack):
    """A kernel, with an output and scratch memory of just the size for some tokens."""

    def __init__(self, driver: Driver, cell: Cell, kernel: Kernel, tokens: int) -> None:
        super().__init__()
        self._driver = driver
        self._library = ctypes.CDLL(str(BUNDLE / kernel.library))
        self._entry = f"glu_{kernel.name}"
        shapes = [*cell.input_shapes(tokens), *cell.weight_shapes]
        self._arguments = (GluTensor * len(shapes))(*(GluTensor(None, len(s), s) for s in shapes))
        self._result = GluTensor()
        self._context = GluContext(threads=1, stream=driver.stream)

        size = c_int64()
        self._invoke(f"{self._entry}_query", byref(size))
        self.output = self.enter_context(driver.allocate(cell.input_bytes(tokens)))
        self._scratch = self.enter_context(driver.allocate(size.value))
        self._result.data = self.output.address
        self._context.scratch = self._scratch.address
        self._context.scratchBytes = self._scratch.size

    def _invoke(self, function: str, *rest: object) -> None:
        entry = getattr(self._library, function)
        if entry(byref(self._context), self._arguments, byref(self._result), *rest):
            raise KernelError(self._context.message.decode())

    def poison(self, scratch_byte: int = 0xFF) -> None:
        """All ones are a NaN in every type."""
        self._driver.fill(self.output, 0xFF)
        self._driver.fill(self._scratch, scratch_byte)

    def launch(self, inputs: Sequence[Buffer], weights: Sequence[Buffer]) -> None:
        for tensor, buffer in zip(self._arguments, [*inputs, *weights], strict=True):
            tensor.data = buffer.address
        self._invoke(self._entry)

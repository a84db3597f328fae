"""A compiled function, and the arguments that are bound to it."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, Self, cast

from . import _native
from ._frameworks import Framework, framework_of, numpy_dtype

_PAGE = 4096


@dataclass(frozen=True)
class Parameter:
    """An argument or a result."""

    dtype: str
    """As NumPy, PyTorch and JAX name it, such as `bfloat16`."""
    shape: tuple[int | None, ...]
    """None stands for any size."""
    is_scalar: bool
    """Whether it is a number, as opposed to an array of rank 0."""
    is_unread: bool
    """Whether it is an argument whose elements the code does not need."""


class Kernel:
    """The code that a function shares with all that is bound from it."""

    def __init__(self, main: _native.Entry, prepare: _native.Entry | None, cached: bool) -> None:
        self.main = main
        self.prepare = prepare
        self.cached = cached
        self.results = tuple(Parameter(*fields) for fields in main.results)
        self.prepare_arguments = [Parameter(*f) for f in prepare.arguments] if prepare else []
        self.panels = [Parameter(*fields) for fields in prepare.results] if prepare else []
        arguments = [Parameter(*fields) for fields in main.arguments]
        self.arguments = tuple(arguments[: len(arguments) - len(self.panels)])

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def can_pack(self, unbound: int) -> bool:
        """Whether the weights are known while that many leading arguments are not."""
        return all(argument.is_unread for argument in self.prepare_arguments[:unbound])

    def pack(self, arguments: tuple[object, ...]) -> tuple[Any, ...]:
        """The weights among `arguments` as panels, in the framework of the first array."""
        if not self.prepare or not self.panels:
            return ()
        shapes = [cast(tuple[int, ...], panel.shape) for panel in self.panels]
        dtypes = [numpy_dtype(panel.dtype) for panel in self.panels]
        sizes = [math.prod(shape) * d.itemsize for shape, d in zip(shapes, dtypes, strict=True)]
        # One allocation, since each would be rounded up to a huge page.
        *starts, end = itertools.accumulate((size + -size % _PAGE for size in sizes), initial=0)
        memory = _native.allocate(end)
        panels = tuple(
            memory[start : start + size].view(dtype).reshape(shape)
            for start, size, dtype, shape in zip(starts, sizes, dtypes, shapes, strict=True)
        )
        self.prepare.call(arguments, panels)
        return tuple(map(self._find_framework(arguments).adopt, panels))

    def _find_framework(self, arguments: tuple[object, ...]) -> Framework:
        arrays = (
            value
            for value, parameter in zip(arguments, self.arguments, strict=True)
            if value is not None and not parameter.is_scalar
        )
        kind: type = type(next(arrays, None))
        return framework_of(kind)


class Function:
    """A compiled function, from `glu_mlir.compile`. Any number of threads may call it at once."""

    def __init__(
        self,
        kernel: Kernel,
        bound: tuple[object, ...] = (),
        prepared: tuple[Any, ...] | None = None,
    ) -> None:
        self._kernel = kernel
        self._arity = len(kernel.arguments) - len(bound)
        if prepared is None and kernel.can_pack(self._arity):
            prepared = kernel.pack((None,) * self._arity + bound)
        if prepared is not None:
            bound = tuple(
                None if parameter.is_unread else value
                for value, parameter in zip(bound, kernel.arguments[self._arity :], strict=True)
            )
        self._bound = bound
        self._prepared = prepared

    @property
    def arguments(self) -> tuple[Parameter, ...]:
        """What a call takes: the leading arguments that are not bound."""
        return self._kernel.arguments[: self._arity]

    @property
    def results(self) -> tuple[Parameter, ...]:
        return self._kernel.results

    @property
    def prepared(self) -> tuple[Any, ...]:
        """The arrays that hold the packed weights, which calls read. Empty until all are bound."""
        return self._prepared or ()

    @property
    def cached(self) -> bool:
        """Whether the code came from the cache on disk."""
        return self._kernel.cached

    def __call__(self, *arrays: object, out: object = None) -> Any:
        """Returns the only result, or a tuple, as arrays of the first array's framework.

        Args:
            arrays: An array for each tensor argument, and a number for each scalar.
            out: An array to write the result to, or a tuple with an array or None for each.
        """
        if len(arrays) != self._arity:
            raise TypeError(f"the function takes {self._arity} argument(s), not {len(arrays)}")
        arguments = arrays + self._bound
        prepared = self._kernel.pack(arguments) if self._prepared is None else self._prepared
        return self._kernel.main.call(arguments + prepared, out)

    def call_prepared(self, *arrays: object) -> Any:
        """For a caller that keeps the packed weights itself: takes every argument, with None for
        each that `is_unread`, followed by the `prepared` arrays of a bound function."""
        return self._kernel.main.call(arrays, None)

    def bind(self, *arrays: object) -> "Function":
        """A function of the leading arguments, with `arrays` as the trailing ones.

        Each call reads them as they then are. With `prepare=True`, the weights among them are
        instead packed now, and the result does not refer to the originals.
        """
        if len(arrays) > self._arity:
            raise TypeError(f"the function takes {self._arity} argument(s), not {len(arrays)}")
        for index, array in enumerate(arrays, self._arity - len(arrays)):
            self._kernel.main.check(index, array)
        return Function(self._kernel, arrays + self._bound, self._prepared)

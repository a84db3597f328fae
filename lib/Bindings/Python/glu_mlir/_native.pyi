from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

# The element type, the shape, whether it is a scalar, and whether it goes unread.
_Parameter: TypeAlias = tuple[str, tuple[int | None, ...], bool, bool]

version: str

@final
class BFloat16Bits:
    def __init__(self, array: object, /) -> None: ...

@final
class Entry:
    @property
    def arguments(self) -> list[_Parameter]: ...
    @property
    def results(self) -> list[_Parameter]: ...
    def check(self, index: int, value: object) -> None: ...
    def call(self, arguments: tuple[object, ...], out: object) -> Any: ...

def compile(
    ir: bytes,
    entry: str,
    target: str,
    prepare: bool,
    threads: int,
    cache_directory: bytes,
    cache_bytes: int,
    int8_activations: bool,
    /,
) -> tuple[tuple[Entry, Entry | None, bool] | None, str | None]:
    """The function, its prepare function and whether they were cached; the diagnostics."""

def optimize(ir: bytes, pipeline: str, /) -> tuple[str | None, list[list[str]], str | None]:
    """The module, the fields of each remark, and the diagnostics."""

def allocate(size: int, /) -> NDArray[np.uint8]:
    """Zeroed pages, huge ones if there are many."""

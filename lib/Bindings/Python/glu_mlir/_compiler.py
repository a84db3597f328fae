"""From IR to a function, or to other IR."""

import operator
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from . import _native
from ._function import Function, Kernel

_MAX_THREADS = 1024
_Product = TypeVar("_Product")

Activations = Literal["float", "int8"]


class CompileError(Exception):
    """The compiler refused its input. The text holds its diagnostics."""


@dataclass(frozen=True)
class Remark:
    """What a pass did, or why it did not."""

    kind: str
    """`passed`, `missed`, `failure` or `analysis`."""
    category: str
    """The pass that made it, such as `glu-fuse`."""
    message: str
    location: str
    """As MLIR prints it: `loc(...)`."""
    name: str
    """What it is about, such as `glu.ffn`."""
    function: str


@dataclass(frozen=True)
class Optimized:
    """A module after some passes, and their remarks."""

    ir: str
    remarks: list[Remark]


def compile(
    ir: str | bytes,
    *,
    entry: str | None = None,
    target: str = "native",
    prepare: bool = False,
    activations: Activations = "float",
    threads: int | None = None,
    cache: bool = True,
) -> Function:
    """Compiles one function of a module, which is MLIR text or bytecode.

    Args:
        entry: The function: by default `main`, or the only public one.
        target: `native`, an LLVM CPU name, or a GPU such as `sm_80`.
        prepare: Pack the weights in `Function.bind`, instead of reading them as they lie.
        activations: With `int8`, a CPU may round the inputs of quantized weights to 8 bits.
        threads: By default, PyTorch's count at each call, or else all processors.
        cache: Look for the code on disk, and leave it there.
    """
    if threads is not None and not 1 <= operator.index(threads) <= _MAX_THREADS:
        raise ValueError(f"threads must be from 1 to {_MAX_THREADS}, not {threads}")
    check_activations(activations)
    directory, limit = _cache_settings() if cache else ("", 0)
    compiled, diagnostics = _native.compile(
        _encode(ir),
        entry or "",
        target,
        bool(prepare),
        threads or 0,
        os.fsencode(directory),
        limit,
        activations == "int8",
    )
    return Function(Kernel(*_report(compiled, diagnostics)))


def optimize(ir: str | bytes, pipeline: str) -> Optimized:
    """Runs a textual pass pipeline, such as `inline,glu-fuse`, on a module."""
    text, remarks, diagnostics = _native.optimize(_encode(ir), pipeline)
    return Optimized(_report(text, diagnostics), [Remark(*fields) for fields in remarks])


def check_activations(activations: object) -> None:
    if activations not in ("float", "int8"):
        raise ValueError(f"activations must be 'float' or 'int8', not {activations!r}")


def _encode(ir: str | bytes) -> bytes:
    if not isinstance(ir, str | bytes):
        raise TypeError(f"ir must be MLIR text or bytecode, not a {type(ir).__name__}")
    return ir.encode() if isinstance(ir, str) else ir


def _report(product: _Product | None, diagnostics: str | None) -> _Product:
    text = (diagnostics or "").replace("<unknown>:0: ", "").rstrip()
    if product is None:
        raise CompileError(text)
    if text:
        warnings.warn(text, stacklevel=3)
    return product


def _cache_settings() -> tuple[str, int]:
    """The directory of the cache and its most bytes; 0 stands for the default."""
    megabytes = os.environ.get("GLU_CACHE_MB", "")
    if megabytes and not (megabytes.isdecimal() and 0 < int(megabytes) < 1 << 40):
        raise ValueError(f"GLU_CACHE_MB must be a positive whole number, not {megabytes!r}")
    limit = int(megabytes or 0) << 20
    if directory := os.environ.get("GLU_CACHE_DIR"):
        return directory, limit
    try:
        return str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "glu"), limit
    except RuntimeError:  # A container's user may have no home.
        return "", limit

"""Compiles MLIR with gated linear units, and runs it on NumPy, PyTorch or JAX arrays."""

from . import _native
from ._compiler import CompileError, Optimized, Remark, compile, optimize
from ._function import Function, Parameter

__all__ = ["CompileError", "Function", "Optimized", "Parameter", "Remark", "compile", "optimize"]
__version__ = _native.version

"""Compiles MLIR with gated linear units, and runs it on NumPy, PyTorch or JAX arrays."""

import os

from . import _native
from ._compiler import CompileError, Optimized, Remark, compile, optimize
from ._function import Function, Parameter

__all__ = ["CompileError", "Function", "Optimized", "Parameter", "Remark", "compile", "optimize"]
__version__ = _native.version

# LLVM's OpenMP runtime aborts when it meets another copy, such as MKL's. Ours is private to
# libGluC, so the two never share a parallel region.
os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")

"""Runs the gated blocks of a PyTorch model on compiled kernels."""

from ._fuse import fuse_, unfuse_
from ._report import Report

__all__ = ["Report", "fuse_", "unfuse_"]

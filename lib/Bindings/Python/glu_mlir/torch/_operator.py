"""`torch.ops.glu_mlir.run`: a kernel as torch.compile sees it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._kernel import kernels

# Each call of a torch.library.custom_op passes through several more layers of Python.
_library = torch.library.Library("glu_mlir", "DEF")  # type: ignore[no-untyped-call]
_library.define(  # type: ignore[no-untyped-call]
    "run(Tensor x, Tensor?[] operands, str digest, bool packed, SymInt[] shape, ScalarType dtype)"
    " -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)


def _run(x: Tensor, operands: list[Tensor | None], digest: str, packed: bool, *_: object) -> Tensor:
    kernel = kernels[digest]
    return (kernel.packing.function if packed else kernel.function)(x, *operands)


def _run_fake(
    x: Tensor, operands: object, digest: str, packed: bool, shape: Sequence[int], dtype: torch.dtype
) -> Tensor:
    return x.new_empty(shape, dtype=dtype)


_library.impl("run", _run, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
torch.library.register_fake("glu_mlir::run", _run_fake, lib=_library)

run = torch.ops.glu_mlir.run.default

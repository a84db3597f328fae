"""Tells from PyTorch's own ops, apart from the compiler, whether a block has a gate."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

PROJECTIONS = {"mm", "addmm", "bmm", "baddbmm", "convolution"}
CUTS = {"split", "split_with_sizes", "slice", "select", "unbind"}


class _GateFinder(TorchDispatchMode):
    """Marks each tensor with the nearest projections, or cuts of one, that it comes from."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.marks = WeakTensorKeyDictionary()
        self.found = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        name = op.overloadpacket.__name__.rstrip("_")
        tensors = [x for x in tree_leaves(args) if isinstance(x, Tensor) and x in self.marks]
        marks = [self.marks[x] for x in tensors]
        if name == "glu" and marks:
            self.found = True
        if name == "mul" and len(marks) == 2 and marks[0] != marks[1]:
            self.found |= tensors[0].shape == tensors[1].shape
        for output in tree_leaves(result):
            if not isinstance(output, Tensor):
                continue
            is_cut = name in CUTS and marks and output.numel() < tensors[0].numel()
            if name in PROJECTIONS or is_cut:
                self.marks[output] = {object()}
            elif marks:
                self.marks[output] = set().union(*marks)
        return result


def has_gate(block: nn.Module, inputs: tuple[Tensor, ...]) -> bool:
    """Whether the block multiplies functions of two projections, element by element."""
    with torch.no_grad(), _GateFinder() as finder:
        block(*inputs)
    return bool(finder.found)

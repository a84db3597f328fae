"""Fresh random operands of a cell, and their result in float64."""

import torch
from torch import Tensor

from ..pytorch import TorchFfn, TorchMixture
from ..suite import TOLERANCES
from .device import Gpu
from .manifest import Cell


class WrongResultError(Exception):
    pass


def random_weights(gpu: Gpu, cell: Cell) -> list[Tensor]:
    """Scaled so that the activation sees values of about 1, as in a trained model."""
    features = -1 if cell.orientation == "out_in" else -2
    shapes = cell.weight_shapes
    return [gpu.normal(shape, cell.block.type, shape[features] ** -0.5) for shape in shapes]


class Problem:
    def __init__(self, gpu: Gpu, cell: Cell, weights: list[Tensor], tokens: int) -> None:
        self.block = (
            TorchMixture(cell.gate) if cell.block.experts else TorchFfn(cell.gate, cell.orientation)
        )
        self.x = gpu.normal((tokens, cell.block.width), cell.block.type)
        routing = [
            torch.frombuffer(data, dtype=type).view(tokens, -1).to(gpu.torch_device)
            for data, type in zip(
                cell.read_routing(tokens), (torch.int64, torch.float32), strict=False
            )
        ]
        self.inputs = [self.x, *routing]
        precise = (t.double() if t.is_floating_point() else t for t in (*self.inputs, *weights))
        self._expected = self.block.separate(*precise)
        self._tolerance = TOLERANCES[cell.block.type]

    def error(self, output: Tensor) -> float:
        """The normwise error."""
        return float(torch.dist(output.double(), self._expected) / self._expected.norm())

    def verify(self, output: Tensor) -> None:
        """Token by token, so that thousands of right ones cannot hide a wrong one."""
        errors = (output.double() - self._expected).norm(dim=1) / self._expected.norm(dim=1)
        # A NaN is within no tolerance.
        wrong = (~(errors <= self._tolerance)).nonzero().flatten().tolist()
        if wrong:
            raise WrongResultError(
                f"wrong result in {len(wrong)} of {len(errors)} tokens; "
                f"token {wrong[0]} has an error of {float(errors[wrong[0]]):.1e}"
            )

"""Reads and writes a matrix, or a stack of them, in the `panels` layout of the glu dialect."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class Layout:
    """Where in a weight the matrix of one set of panels lies: a `#glu.layout`."""

    order: str
    part: str

    def select(self, weight: Tensor) -> Tensor:
        """A view of the matrix, as units by features."""
        rows = weight if self.order == "out_in" else weight.mT
        half = rows.shape[-2] // 2
        parts = {
            "whole": slice(None),
            "first_half": slice(half),
            "second_half": slice(half, None),
            "even": slice(0, None, 2),
            "odd": slice(1, None, 2),
        }
        return rows[..., parts[self.part], :]


def hold_everything(layouts: Sequence[Layout]) -> bool:
    """Whether panels of these layouts are enough to rebuild their weight."""
    parts = {layout.part for layout in layouts}
    is_one_order = len({layout.order for layout in layouts}) == 1
    return is_one_order and parts in ({"whole"}, {"first_half", "second_half"}, {"even", "odd"})


def read(panels: Sequence[Tensor], layouts: Sequence[Layout], shape: Sequence[int]) -> Tensor:
    weight = panels[0].new_empty(shape)
    for each, layout in zip(panels, layouts, strict=True):
        matrix = layout.select(weight)
        padded = each.transpose(-3, -2).flatten(-2).flatten(-3, -2)
        matrix.copy_(padded[..., : matrix.shape[-2], : matrix.shape[-1]])
    return weight


@torch.no_grad()
def write(panels: Sequence[Tensor], layouts: Sequence[Layout], weight: Tensor) -> None:
    for each, layout in zip(panels, layouts, strict=True):
        matrix, tiles = layout.select(weight), each.transpose(-3, -2)
        units, features = tiles.shape[-4:-2].numel(), tiles.shape[-2:].numel()
        padded = pad(matrix, (0, features - matrix.shape[-1], 0, units - matrix.shape[-2]))
        tiles.copy_(padded.reshape(tiles.shape))

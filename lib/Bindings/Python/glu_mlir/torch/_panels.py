"""Reads and writes a matrix, or a stack of them, in the layouts that `glu.pack` makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor

from .. import Function, compile
from ._formats import tensor_type


@dataclass(frozen=True)
class Layout:
    """Where in a weight the matrix of one set of panels lies: a `#glu.layout`."""

    order: str
    part: str
    #: Whether it is packed as `compact`, which only the compiler can read.
    is_compact: bool = field(default=False, kw_only=True)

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


@cache
def _compile_pack(layout: str, source: str, keyword: str, result: str) -> Function:
    return compile(f"""func.func @main(%source: {source}) -> {result} {{
      %empty = tensor.empty() : {result}
      %packed = glu.pack <{layout}>(%source : {source}) {keyword}
          outs(%empty : {result}) -> {result}
      return %packed : {result}
    }}""")


def _pack(layout: str, source: Tensor, result: Tensor, keyword: str = "") -> None:
    source_type, result_type = (tensor_type(each.shape, each.dtype) for each in (source, result))
    _compile_pack(layout, source_type, keyword, result_type)(source, out=result)


def _allocate_panels(compact: Tensor, units: int, features: int) -> Tensor:
    *leading, _, width, depth = compact.shape
    return compact.new_empty(*leading, -(-features // depth), width, depth)


# An operator, so that torch.compile can trace a read.
@torch.library.custom_op("glu_mlir::expand_panels", mutates_args=())
def _expand(compact: Tensor, units: int, features: int) -> Tensor:
    panels = _allocate_panels(compact, units, features)
    _pack(f"compact of [{features}, {units}]", compact, panels)
    return panels


_expand.register_fake(_allocate_panels)


def read(panels: Sequence[Tensor], layouts: Sequence[Layout], shape: Sequence[int]) -> Tensor:
    weight = panels[0].new_empty(shape)
    for each, layout in zip(panels, layouts, strict=True):
        matrix = layout.select(weight)
        units, features = matrix.shape[-2:]
        tiles = _expand(each, units, features) if layout.is_compact else each
        matrix.copy_(tiles.transpose(-3, -2).flatten(-2).flatten(-3, -2)[..., :units, :features])
    return weight


def write(panels: Sequence[Tensor], layouts: Sequence[Layout], weight: Tensor) -> None:
    source = weight.detach().to(panels[0])
    for each, layout in zip(panels, layouts, strict=True):
        _pack(f"{layout.order}, {layout.part}", source, each, "compact" * layout.is_compact)

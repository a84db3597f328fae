"""A frozen weight that holds codes and factors, and reads as the floats that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._compiler import Activations
from ._formats import Format, Matrix
from ._frozen import FrozenWeight
from ._panels import Layout


@dataclass(frozen=True)
class Encoding:
    format: Format
    activations: Activations
    #: Of the weight that it stands for.
    dtype: torch.dtype


@dataclass(frozen=True)
class QuantizedLayout(Layout):
    """Codes always have a row for each unit. `order` is that of the weight they stand for."""

    encoding: Encoding


class QuantizedWeight(FrozenWeight):
    """Its parts are the panels of the codes and factors for each layout, and then the codes and
    factors themselves, for all other readers."""

    layouts: tuple[QuantizedLayout, ...]

    @property
    def encoding(self) -> Encoding:
        return self.layouts[0].encoding

    @staticmethod
    def _element_type(parts: Sequence[Tensor], layouts: Any) -> torch.dtype:
        dtype: torch.dtype = layouts[0].encoding.dtype
        return dtype

    def _count_operands(self) -> int:
        return 1 + len(self.layouts[0].encoding.format.factors)

    def _part_names(self) -> list[str]:
        return [f"part{index}" for index in range((len(self.layouts) + 1) * self._count_operands())]

    def _matrix(self) -> Matrix:
        return Matrix(self.encoding.format, self.parts()[-self._count_operands() :])

    def read(self) -> Tensor:
        rows = self._matrix().decode().to(self.dtype)
        return rows if self.layouts[0].order == "out_in" else rows.mT.contiguous()

    def load(self, values: Tensor) -> None:
        if not torch.equal(self.read(), values.to(self.device, self.dtype)):
            raise RuntimeError(
                "cannot load new values into a quantized weight; call glu_mlir.torch.unfuse_ first"
            )

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        if op is torch.ops.aten.embedding.default and args[0].layouts[0].order == "out_in":
            # An embedding that is tied to the output head needs only a few rows.
            weight, ids = args[:2]
            rows = weight._matrix().select_rows(ids.flatten()).decode()
            return rows.to(weight.dtype).view(*ids.shape, weight.shape[1])
        return super().__torch_dispatch__(op, types, args, kwargs)

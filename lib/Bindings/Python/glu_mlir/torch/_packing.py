"""The form of a kernel that takes panels in place of matrices."""

import re
from collections.abc import Iterator, Sequence

from torch import Tensor

from .. import compile, optimize
from .._compiler import Activations
from ._frozen import FrozenWeight
from ._panels import Layout, hold_everything
from ._refusal import Refusal

_PACK = re.compile(r"glu\.pack <(\w+)(?:, (\w+))?(?: as .*?)?>\(%(\w+) [^)]*\)( compact)?")


class Packing:
    """The panels are operands of each call, and not bound to the function, so that torch.compile
    can pass them and one graph serves all equal layers."""

    def __init__(self, ir: str, inputs: int, activations: Activations = "float") -> None:
        """The function of `ir` takes that many `inputs`, and then the weights."""
        #: By the index of each weight that is packed.
        self.layouts: dict[int, tuple[Layout, ...]] = {}
        #: For each set of panels, its weight and its place among that weight's layouts.
        self.panels: list[tuple[int, int]] = []
        for order, part, source, compact in _PACK.findall(optimize(ir, "glu-pack").ir):
            index = int(source[3:]) - inputs if re.fullmatch(r"arg\d+", source) else -1
            if index < 0:
                raise Refusal("it multiplies by a view of a weight")
            earlier = self.layouts.get(index, ())
            self.panels.append((index, len(earlier)))
            self.layouts[index] = (
                *earlier,
                Layout(order, part or "whole", is_compact=bool(compact)),
            )
        if not (self.layouts and all(map(hold_everything, self.layouts.values()))):
            raise Refusal("it does not multiply by whole weights")

        self._function = compile(ir, prepare=True, activations=activations)
        if not all(self._function.arguments[inputs + index].is_unread for index in self.layouts):
            raise Refusal("it also reads a matrix outside of its products")
        #: Takes the inputs and what `list_operands` gives.
        self.function = self._function.call_prepared

    def prepare(self, weights: Sequence[Tensor]) -> Iterator[tuple[int, FrozenWeight]]:
        panels = dict(zip(self.panels, self._function.bind(*weights).prepared, strict=True))
        for index, layouts in self.layouts.items():
            parts = [panels[index, part] for part in range(len(layouts))]
            yield index, FrozenWeight(parts, layouts, weights[index].shape)

    def check(self, weights: Sequence[Tensor]) -> None:
        frozen = {i: w.layouts for i, w in enumerate(weights) if isinstance(w, FrozenWeight)}
        if frozen != self.layouts:
            raise Refusal("its weights were frozen for another kernel")


def list_operands(
    weights: Sequence[Tensor], panels: Sequence[tuple[int, int]]
) -> list[Tensor | None]:
    """The weights that a kernel reads in place, with None for the others, and then the panels."""
    frozen = {i: w.parts() for i, w in enumerate(weights) if isinstance(w, FrozenWeight)}
    in_place = [None if index in frozen else weight for index, weight in enumerate(weights)]
    return [*in_place, *(frozen[index][part] for index, part in panels)]

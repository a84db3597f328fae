"""A block's kernel, with codes and factors in the place of some of its matrices."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import torch
from torch import Tensor

from .. import CompileError
from ._formats import Matrix, tensor_type
from ._frozen import FrozenWeight
from ._kernel import Kernel, kernels
from ._packing import Packing
from ._program import Program
from ._quantized import Encoding, QuantizedLayout, QuantizedWeight
from ._refusal import Refusal, first_line
from ._trace import tracing_lock

# A weight of a glu op that is an argument.
_MATRIX = re.compile(
    r"<(?P<order>out_in|in_out)(?P<part>(, \w+)?)>"
    r"\(%arg(?P<argument>\d+) : tensor<(?P<sizes>(\d+x)+)\w+>\)"
)
_ARGUMENTS = re.compile(r"(?<=func\.func @main\()[^)]*")


def find_matrices(program: Program) -> dict[int, str]:
    """The order of each weight that could be quantized, by its index."""
    orders = {int(match["argument"]): match["order"] for match in _MATRIX.finditer(program.ir)}
    return {at - program.inputs: order for at, order in orders.items() if at >= program.inputs}


def _substitute(program: Program, encodings: Mapping[int, Encoding]) -> str:
    """Codes take the argument of their matrix, and all factors follow the last argument."""
    operands: dict[int, list[str]] = {}

    def write_weight(match: re.Match[str]) -> str:
        argument = int(match["argument"])
        if argument - program.inputs not in encodings:
            return match[0]
        format = encodings[argument - program.inputs].format
        *stack, units, features = map(int, match["sizes"].split("x")[:-1])
        if match["order"] == "in_out":
            units, features = features, units
        rows = [*stack, units]
        codes = tensor_type([*rows, features // format.per_byte], torch.int8)
        operands[argument] = [f"%arg{argument}: {codes}"]
        for index, factor in enumerate(format.factors):
            operands[argument].append(
                f"%factor{argument}_{index}: {factor.tensor_type(rows, features)}"
            )
        return f"<out_in{match['part']} as {format.attribute()}>({', '.join(operands[argument])})"

    def write_arguments(match: re.Match[str]) -> str:
        arguments = match[0].split(", ")
        for argument, (codes, *factors) in sorted(operands.items()):
            arguments[argument] = codes
            arguments += factors
        return ", ".join(arguments)

    return _ARGUMENTS.sub(write_arguments, _MATRIX.sub(write_weight, program.ir))


class _QuantizedPacking(Packing):
    """Presents the panels of a factor as further parts of its weight."""

    def __init__(self, program: Program, encodings: Mapping[int, Encoding]) -> None:
        activations = next(iter(encodings.values())).activations
        try:
            super().__init__(_substitute(program, encodings), program.inputs, activations)
        except CompileError as fault:
            raise Refusal(f"its kernel takes no codes: {first_line(fault)}") from fault
        factor_owners = [i for i in sorted(encodings) for _ in encodings[i].format.factors]
        self._factors = (None,) * len(factor_owners)
        self._first_factor = len(self._function.arguments) - len(factor_owners)
        count, orders = self._first_factor - program.inputs, find_matrices(program)

        owners = [*range(count), *factor_owners]
        panel_owners = [owners[argument] for argument, _ in self.panels]
        self.panels = [
            (each, panel_owners[:at].count(each)) for at, each in enumerate(panel_owners)
        ]
        self.layouts = {i: layouts for i, layouts in self.layouts.items() if i < count}
        for index, encoding in encodings.items():
            self.layouts[index] = tuple(
                QuantizedLayout(orders[index], each.part, encoding) for each in self.layouts[index]
            )
        self.function = self._call

    def _call(self, *operands: object) -> object:
        end = self._first_factor
        return self._function.call_prepared(*operands[:end], *self._factors, *operands[end:])

    def prepare_codes(
        self, weights: Sequence[Tensor], matrices: Mapping[int, Matrix]
    ) -> Iterator[tuple[int, FrozenWeight]]:
        arguments = list(weights)
        for index in sorted(matrices):
            arguments[index], *factors = matrices[index].operands
            arguments += factors
        panels = list(zip(self.panels, self._function.bind(*arguments).prepared, strict=True))
        for index, layouts in self.layouts.items():
            parts = [panel for (owner, _), panel in panels if owner == index]
            shape = weights[index].shape
            if index in matrices:
                yield index, QuantizedWeight([*parts, *matrices[index].operands], layouts, shape)
            else:
                yield index, FrozenWeight(parts, layouts, shape)


class QuantizedKernel(Kernel):
    def __init__(self, program: Program, encodings: Mapping[int, Encoding]) -> None:
        super().__init__(program, torch.device("cpu"))
        self._encodings = encodings

    @cached_property
    def packing(self) -> _QuantizedPacking:
        return _QuantizedPacking(self.program, self._encodings)


def specialize(digest: str, encodings: Mapping[int, Encoding]) -> str:
    """The key in `kernels` of the kernel of a trace whose weights are encoded thus."""
    if not encodings:
        return digest
    notes = [f"{i}:{each.format.name}:{each.activations}" for i, each in sorted(encodings.items())]
    key = " ".join([digest, *notes])
    with tracing_lock:
        if key not in kernels:
            kernels[key] = QuantizedKernel(kernels[digest].program, encodings)
    return key


def list_encodings(weights: Sequence[Tensor]) -> dict[int, Encoding]:
    return {i: w.encoding for i, w in enumerate(weights) if isinstance(w, QuantizedWeight)}

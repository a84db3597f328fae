"""The blocks that are timed, on a CPU and on a GPU."""

import math
from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, int]
Orientation = Literal["out_in", "in_out"]

SHAPES = ((576, 1536), (896, 4864), (1024, 2730), (2048, 8192), (4096, 14336))
MAIN_SHAPE = ((2048, 8192),)
TOKENS = (1, 4, 8, 32, 128, 512)

ELEMENT_BYTES = {"f32": 4, "bf16": 2, "f16": 2}
# Of the normwise error. A few times what rounding every intermediate to the type causes.
TOLERANCES = {"f32": 2e-5, "bf16": 2e-2, "f16": 3e-3, "int8": 3e-2}

GROUP_FEATURES = 32


def count_groups(features: int) -> int:
    return math.ceil(features / GROUP_FEATURES)


@dataclass(frozen=True)
class Quantization:
    """Q8_0 or Q4_0: a weight is (code - zero) times the f16 scale of its group.

    Codes are unsigned. Two of 4 bits share a byte, with the first in its low half.
    """

    bits: int
    rounds_activations: bool

    @property
    def zero(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def per_byte(self) -> int:
        return 8 // self.bits

    def stored_shapes(self, units: int, features: int) -> tuple[Shape, Shape]:
        """Of the bytes of the codes, and of the scales."""
        return (units, features // self.per_byte), (units, count_groups(features))

    def stored_bytes(self, units: int, features: int) -> int:
        codes, scales = map(math.prod, self.stored_shapes(units, features))
        return codes + scales * ELEMENT_BYTES["f16"]


QUANTIZATIONS = {
    "int8": Quantization(8, rounds_activations=True),
    "int4": Quantization(4, rounds_activations=True),
    "int8-weight-only": Quantization(8, rounds_activations=False),
    "int4-weight-only": Quantization(4, rounds_activations=False),
}


@dataclass(frozen=True)
class Block:
    width: int
    hidden: int
    type: str

    @property
    def shape(self) -> str:
        return f"{self.width}x{self.hidden}"

    @property
    def quantization(self) -> Quantization | None:
        return QUANTIZATIONS.get(self.type)

    @property
    def input_type(self) -> str:
        """Of the result too."""
        return "f32" if self.quantization else self.type

    @property
    def operand_type(self) -> str:
        """What the inputs of the products may be rounded to."""
        rounds = self.quantization and self.quantization.rounds_activations
        return "int8" if rounds else self.input_type

    @property
    def weight_count(self) -> int:
        return 3 * self.width * self.hidden

    @property
    def weight_bytes(self) -> int:
        if quantization := self.quantization:
            return sum(quantization.stored_bytes(*shape) for shape in self.weight_shapes("out_in"))
        return self.weight_count * ELEMENT_BYTES[self.type]

    def weight_shapes(self, orientation: Orientation) -> list[Shape]:
        """Of the gate, value and down matrix."""
        up, down = (self.hidden, self.width), (self.width, self.hidden)
        return [up, up, down] if orientation == "out_in" else [down, down, up]

    def roofline_ms(self, tokens: int, bytes_per_second: float, peak_per_second: float) -> float:
        """The longer of reading the weights and doing the arithmetic."""
        operations = 2 * self.weight_count * tokens
        return 1e3 * max(self.weight_bytes / bytes_per_second, operations / peak_per_second)

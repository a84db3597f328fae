"""The blocks that are timed, on a CPU and on a GPU."""

import math
from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, int]
# Width, hidden, the experts, and how many of them a token chooses.
MixtureShape = tuple[int, int, int, int]
Orientation = Literal["out_in", "in_out"]

SHAPES = ((576, 1536), (896, 4864), (1024, 2730), (2048, 8192), (4096, 14336))
MAIN_SHAPE = ((2048, 8192),)
QWEN3_30B_A3B = (2048, 768, 128, 8)
MIXTRAL = (4096, 14336, 8, 2)
MIXTURES = (QWEN3_30B_A3B, MIXTRAL)
TOKENS = (1, 4, 8, 32, 128, 512)

ELEMENT_BYTES = {"f32": 4, "bf16": 2, "f16": 2}
# What a checkpoint in bf16 gives when it is loaded as f32.
BF16_IN_F32 = "bf16-in-f32"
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
    experts: int = 0
    """0 unless it is a mixture. Then the sizes and bytes below are one expert's."""
    choices: int = 0

    @classmethod
    def of(cls, shape: Shape | MixtureShape, type: str) -> "Block":
        width, hidden, *mixture = shape
        return cls(width, hidden, type, *mixture)

    @property
    def shape(self) -> str:
        mixture = f":{self.choices}of{self.experts}" if self.experts else ""
        return f"{self.width}x{self.hidden}{mixture}"

    @property
    def stored_type(self) -> str:
        return "f32" if self.type == BF16_IN_F32 else self.type

    @property
    def has_bf16_values(self) -> bool:
        return self.type in ("bf16", BF16_IN_F32)

    @property
    def quantization(self) -> Quantization | None:
        return QUANTIZATIONS.get(self.type)

    @property
    def input_type(self) -> str:
        """Of the result too."""
        return "f32" if self.quantization else self.stored_type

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
        return self.weight_count * ELEMENT_BYTES[self.stored_type]

    def weight_shapes(self, orientation: Orientation) -> list[Shape]:
        """Of the gate, value and down matrix."""
        up, down = (self.hidden, self.width), (self.width, self.hidden)
        return [up, up, down] if orientation == "out_in" else [down, down, up]

    def file_shapes(self) -> list[Shape]:
        """Of the [out, in] matrices in the files. Expert e is the rows from the e-th on.

        So the experts differ, and yet making all of them takes no longer than making one.
        """
        spare = max(self.experts - 1, 0)
        return [(units + spare, features) for units, features in self.weight_shapes("out_in")]

    def roofline_ms(
        self, tokens: int, bytes_per_second: float, peak_per_second: float, touched: int = 1
    ) -> float:
        """The longer of reading the weights, or `touched` experts, and doing the arithmetic."""
        operations = 2 * self.weight_count * tokens * max(self.choices, 1)
        seconds = max(touched * self.weight_bytes / bytes_per_second, operations / peak_per_second)
        return 1e3 * seconds

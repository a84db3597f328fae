"""The blocks that are timed, on a CPU and on a GPU."""

from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, int]
Orientation = Literal["out_in", "in_out"]

SHAPES = ((576, 1536), (896, 4864), (1024, 2730), (2048, 8192), (4096, 14336))
MAIN_SHAPE = ((2048, 8192),)
TOKENS = (1, 4, 8, 32, 128, 512)

ELEMENT_BYTES = {"f32": 4, "bf16": 2, "f16": 2}
# Of the normwise error. A few times what rounding every intermediate to the type causes.
TOLERANCES = {"f32": 2e-5, "bf16": 2e-2, "f16": 3e-3}


@dataclass(frozen=True)
class Block:
    width: int
    hidden: int
    type: str

    @property
    def shape(self) -> str:
        return f"{self.width}x{self.hidden}"

    @property
    def weight_count(self) -> int:
        return 3 * self.width * self.hidden

    @property
    def weight_bytes(self) -> int:
        return self.weight_count * ELEMENT_BYTES[self.type]

    def weight_shapes(self, orientation: Orientation) -> list[Shape]:
        """Of the gate, value and down matrix."""
        up, down = (self.hidden, self.width), (self.width, self.hidden)
        return [up, up, down] if orientation == "out_in" else [down, down, up]

    def roofline_ms(self, tokens: int, bytes_per_second: float, peak_per_second: float) -> float:
        """The longer of reading the weights and doing the arithmetic."""
        operations = 2 * self.weight_count * tokens
        return 1e3 * max(self.weight_bytes / bytes_per_second, operations / peak_per_second)

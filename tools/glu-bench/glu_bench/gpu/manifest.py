"""What a bundle holds. `manifest.json` has exactly these fields."""

import argparse
import dataclasses
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..arguments import block_shape, count, list_of
from ..suite import ELEMENT_BYTES, SHAPES, Block, Orientation

BUNDLE = Path(__file__).resolve().parents[2]
MANIFEST = "manifest.json"
DEFAULT = "default"
MAIN_VARIANT = "bf16"
# One for each kind of kernel: bound by memory, at the edge, and bound by arithmetic.
SAMPLE_TOKENS = (1, 32, 2048)
# The files of a mixture's routing, and the bytes that each has for a choice.
ROUTING_FILES = {"experts.i64": 8, "weights.f32": 4}


@dataclass(frozen=True)
class Cell:
    variant: str
    block: Block
    gate: str
    orientation: Orientation
    tokens: int
    touched: int = 1
    """How many experts a mixture's routing chooses at all."""

    def __str__(self) -> str:
        return f"{self.block.shape} {self.variant} tokens={self.tokens}"

    @property
    def checked_tokens(self) -> list[int]:
        """Also counts that leave the last tile nearly full, and nearly empty."""
        return sorted({self.tokens, max(self.tokens - 1, 1), self.tokens // 2 + 1})

    @property
    def weight_shapes(self) -> list[tuple[int, ...]]:
        stack = (self.block.experts,) if self.block.experts else ()
        return [(*stack, *shape) for shape in self.block.weight_shapes(self.orientation)]

    @property
    def weight_sizes(self) -> list[int]:
        return [math.prod(shape) * ELEMENT_BYTES[self.block.type] for shape in self.weight_shapes]

    def roofline_ms(self, bytes_per_second: float, peak_per_second: float) -> float:
        return self.block.roofline_ms(self.tokens, bytes_per_second, peak_per_second, self.touched)

    def input_shapes(self, tokens: int) -> list[tuple[int, ...]]:
        """Of the tokens, and of any routing."""
        routing = [(tokens, self.block.choices)] * len(ROUTING_FILES) if self.block.experts else []
        return [(tokens, self.block.width), *routing]

    def routing_folder(self, bundle: Path) -> Path:
        return bundle / "routings" / f"{self.stem}-{self.variant}-{self.tokens}"

    @property
    def stem(self) -> str:
        return self.block.shape.replace(":", "-")

    def read_routing(self, tokens: int) -> list[bytearray]:
        """The experts of the first `tokens` and their weights, or nothing for a dense block."""
        return [
            bytearray((self.routing_folder(BUNDLE) / name).read_bytes())[
                : tokens * self.block.choices * size
            ]
            for name, size in ROUTING_FILES.items()
            if self.block.experts
        ]

    def input_bytes(self, tokens: int) -> int:
        """The output has as many."""
        return tokens * self.block.width * ELEMENT_BYTES[self.block.type]


@dataclass(frozen=True)
class Kernel:
    name: str
    """Its entry point is glu_NAME."""
    library: str
    """Relative to the bundle."""
    schedule: str


@dataclass
class Manifest:
    target: str
    digest: str
    """Of the libraries and routings, so that results of two bundles are never mixed."""
    suite: list[Cell]
    """The cells that the targets speak of, whether or not they are in the bundle."""
    cells: list[Cell]
    kernels: dict[str, list[Kernel]]
    """For the name of each cell, the default and then the candidates."""

    def write(self, bundle: Path) -> None:
        (bundle / MANIFEST).write_text(json.dumps(dataclasses.asdict(self), indent=1))

    @staticmethod
    def read(bundle: Path) -> "Manifest":
        def cells(items: list[dict[str, Any]]) -> list[Cell]:
            return [Cell(block=Block(**item.pop("block")), **item) for item in items]

        fields = json.loads((bundle / MANIFEST).read_text())
        return Manifest(
            fields["target"],
            fields["digest"],
            cells(fields["suite"]),
            cells(fields["cells"]),
            {cell: [Kernel(**k) for k in kernels] for cell, kernels in fields["kernels"].items()},
        )


def add_selection(parser: argparse.ArgumentParser) -> None:
    """The flags that choose cells, both for a bundle and for a run."""
    add = parser.add_argument
    add("--quick", action="store_true", help="six cells, which run in under five minutes")
    add(
        "--shape",
        dest="shapes",
        type=list_of(block_shape),
        help="WIDTHxHIDDEN, or WIDTHxHIDDEN:CHOICESofEXPERTS",
    )
    add("--tokens", type=list_of(count))
    add(
        "--variants",
        type=list_of(str),
        help="such as bf16, f32, in-out, geglu-tanh or experts-skewed",
    )


def expand_quick(arguments: argparse.Namespace) -> None:
    if arguments.quick:
        arguments.shapes = arguments.shapes or (SHAPES[0], SHAPES[-1])
        arguments.tokens = arguments.tokens or SAMPLE_TOKENS
        arguments.variants = arguments.variants or (MAIN_VARIANT,)

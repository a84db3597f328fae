"""What a bundle holds. `manifest.json` has exactly these fields."""

import argparse
import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..arguments import count, list_of, shape
from ..suite import ELEMENT_BYTES, SHAPES, Block, Orientation

MANIFEST = "manifest.json"
DEFAULT = "default"
MAIN_VARIANT = "bf16"
# One for each kind of kernel: bound by memory, at the edge, and bound by arithmetic.
SAMPLE_TOKENS = (1, 32, 2048)


@dataclass(frozen=True)
class Cell:
    variant: str
    block: Block
    gate: str
    orientation: Orientation
    tokens: int

    def __str__(self) -> str:
        return f"{self.block.shape} {self.variant} tokens={self.tokens}"

    @property
    def checked_tokens(self) -> list[int]:
        """Also counts that leave the last tile nearly full, and nearly empty."""
        return sorted({self.tokens, max(self.tokens - 1, 1), self.tokens // 2 + 1})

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
    """Of the libraries, so that results of two bundles are never mixed."""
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
    add("--shape", dest="shapes", type=list_of(shape), help="WIDTHxHIDDEN")
    add("--tokens", type=list_of(count))
    add("--variants", type=list_of(str), help="such as bf16, f32, in-out or geglu-tanh")


def expand_quick(arguments: argparse.Namespace) -> None:
    if arguments.quick:
        arguments.shapes = arguments.shapes or (SHAPES[0], SHAPES[-1])
        arguments.tokens = arguments.tokens or SAMPLE_TOKENS
        arguments.variants = arguments.variants or (MAIN_VARIANT,)

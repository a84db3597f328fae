"""Which races a run consists of."""

import dataclasses
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from .contestants import CONTESTANTS, DENSE, GLU, Contestant
from .gates import OTHER_GATES
from .routing import SKEWS
from .suite import (
    BF16_IN_F32,
    MAIN_SHAPE,
    MIXTURES,
    QWEN3_30B_A3B,
    SHAPES,
    TOKENS,
    Block,
    MixtureShape,
    Shape,
)

FLOAT_TYPES = ("f32", "bf16")
TYPES = (*FLOAT_TYPES, "int8", "int4")
WEIGHT_ONLY_TYPES = ("int8-weight-only", "int4-weight-only")
ALL_TYPES = (*TYPES, "f16", BF16_IN_F32, *WEIGHT_ONLY_TYPES)
CORES = sorted(os.sched_getaffinity(0))
THREADS = tuple(sorted({1, len(CORES)}))
LAYER_COUNTS = (1, 32)
# Every contestant holds all experts at the same time. This leaves out Mixtral's in floats.
MOST_STACK_BYTES = 2_500_000_000


def cpu_name() -> str:
    names = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{names[0] if names else platform.machine()} with {len(CORES)} cores"


@dataclass(frozen=True)
class Part:
    """Every combination of these is measured."""

    shapes: tuple[Shape | MixtureShape, ...]
    types: tuple[str, ...]
    threads: tuple[int, ...]
    tokens: tuple[int, ...]
    contestants: tuple[Contestant, ...]
    routings: tuple[str, ...] = tuple(SKEWS)
    trained: bool = False

    @property
    def blocks(self) -> list[Block]:
        blocks = (Block.of(shape, type) for shape in self.shapes for type in self.types)
        return [block for block in blocks if block.experts * block.weight_bytes <= MOST_STACK_BYTES]

    def loads(self, block: Block) -> list[tuple[int, str]]:
        """The tokens and the routing of each cell. One token has no skew."""
        routings = self.routings if block.experts else ("",)
        return [
            (tokens, routing)
            for tokens in self.tokens
            for routing in (routings if tokens > 1 else routings[:1])
        ]

    @property
    def cell_count(self) -> int:
        return len(self.threads) * sum(len(self.loads(block)) for block in self.blocks)

    def held_to(self, target: str) -> "Part":
        held = (dataclasses.replace(contestant, target=target) for contestant in self.contestants)
        return dataclasses.replace(self, contestants=tuple(held))


GATE_CONTESTANTS = tuple(
    dataclasses.replace(GLU, name=gate.name, gate=gate) for gate in OTHER_GATES
)
F16_CONTESTANTS = tuple(c for c in CONTESTANTS if c.name in ("glu", "glu-out-in", "torch-eager"))

FULL = {
    "suite": Part(SHAPES, TYPES, THREADS, TOKENS, CONTESTANTS),
    "experts": Part(MIXTURES, TYPES, THREADS, TOKENS, CONTESTANTS),
    BF16_IN_F32: Part(MAIN_SHAPE, (BF16_IN_F32,), THREADS, TOKENS, CONTESTANTS),
    "compact": Part(
        SHAPES, ("bf16", BF16_IN_F32), THREADS, (1, 2, 4, 8), (GLU, DENSE), trained=True
    ),
    "weight-only": Part(MAIN_SHAPE, WEIGHT_ONLY_TYPES, THREADS, TOKENS, CONTESTANTS),
    "gates": Part(MAIN_SHAPE, FLOAT_TYPES, (1,), (1, 8, 32, 128), (GLU, *GATE_CONTESTANTS)),
    "f16": Part(MAIN_SHAPE, ("f16",), THREADS, TOKENS, F16_CONTESTANTS),
    "scaling": Part(MAIN_SHAPE, TYPES, THREADS[-1:], (128, 512, 2048, 8192), (GLU,)),
    "compile": Part(MAIN_SHAPE, TYPES, (1,), (), (GLU,)),
}

QUICK = {
    "suite": Part(((576, 1536), (2048, 8192)), TYPES, (1,), (1, 8, 128), CONTESTANTS),
    "experts": Part((QWEN3_30B_A3B,), ("bf16", "int4"), (1,), (1, 32), CONTESTANTS),
    BF16_IN_F32: dataclasses.replace(FULL[BF16_IN_F32], threads=(1,), tokens=(1, 32)),
    "compact": dataclasses.replace(FULL["compact"], shapes=MAIN_SHAPE, threads=(1,), tokens=(1, 8)),
    "weight-only": dataclasses.replace(FULL["weight-only"], threads=(1,), tokens=(1, 32)),
    "gates": dataclasses.replace(FULL["gates"], types=("bf16",), tokens=(32,)),
    "f16": dataclasses.replace(FULL["f16"], threads=(1,), tokens=(1, 32)),
    "scaling": dataclasses.replace(FULL["scaling"], types=("bf16",), tokens=(128, 2048)),
    "compile": dataclasses.replace(FULL["compile"], types=("bf16",)),
}

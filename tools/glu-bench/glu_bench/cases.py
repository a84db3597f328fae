"""Seeded random cells outside the suite, for what the kernels were not tuned on."""

import argparse
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .arguments import count, list_of, one_of
from .plan import ALL_TYPES, THREADS, TYPES
from .suite import TOKENS, Block


@dataclass(frozen=True)
class Case:
    block: Block
    threads: int
    tokens: int

    @property
    def row(self) -> list[object]:
        return [self.block.shape, self.block.type, self.threads, self.tokens]


HEADER = ["Shape", "Type", "Threads", "Tokens"]


def draw_cases(total: int, seed: int, types: tuple[str, ...]) -> Iterator[Case]:
    """Sizes are uniform in their logarithm. Half of the cases have unaligned ones."""
    generator = random.Random(seed)

    def draw(least: float, most: float, multiple: int = 1) -> int:
        size = math.exp(generator.uniform(math.log(least), math.log(most)))
        return round(size / multiple) * multiple

    for type in itertools.islice(itertools.cycle(types), total):
        multiple = generator.choice([2, 64])
        width = draw(512, 3072, multiple)
        block = Block(width, draw(width, 4 * width, multiple), type)
        yield Case(block, generator.choice(THREADS), draw(min(TOKENS), max(TOKENS)))


def make_parser(job: str, description: str | None, cases: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"tools/dev {job}", description=description)
    add = parser.add_argument
    add("--count", type=count, default=cases, help="of cases (%(default)s)")
    add("--seed", type=int, default=0, help="of the cases (%(default)s)")
    types = list_of(one_of({name: name for name in ALL_TYPES}))
    add("--types", type=types, default=TYPES, help=f"taken in turn, of {', '.join(ALL_TYPES)}")
    add("--tools", type=Path, default="build/bin", help="the built tools (%(default)s)")
    return parser

"""The speed that is asked of the kernels on an H100."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from ..suite import SHAPES
from ..tables import percent, ratio
from .manifest import MAIN_VARIANT, Cell
from .results import Record, Results, peers_of

FEW_TOKENS = 32
MANY_TOKENS = 2048
LARGE_SHAPES = SHAPES[-2:]

Choice = Callable[[Cell], str | None]
"""The kernel that stands for a cell."""


def score(record: Record, cell: Cell, name: str | None) -> float | None:
    """Counts only against all peers."""
    return record.score(name) if all(map(record.ms, peers_of(cell))) else None


def bandwidth_share(record: Record, cell: Cell, name: str | None) -> float | None:
    ms = record.ms(name)
    if not ms or not record.rates:
        return None
    return cell.block.weight_bytes / (ms / 1e3) / record.rates.bytes_per_second


def is_decode(cell: Cell) -> bool:
    return cell.variant == MAIN_VARIANT and cell.tokens <= FEW_TOKENS


@dataclass(frozen=True)
class Target:
    text: str
    covers: Callable[[Cell], bool]
    measure: Callable[[Record, Cell, str | None], float | None]
    combine: Callable[[Iterable[float]], float]
    least: float
    show: Callable[[float], str] = ratio

    def judge(self, suite: list[Cell], results: Results, choose: Choice) -> str:
        cells = list(filter(self.covers, suite))
        if any(choose(cell) in results[cell].failures for cell in cells):
            return "missed: a kernel failed"
        measured = (self.measure(results[cell], cell, choose(cell)) for cell in cells)
        values = [value for value in measured if value is not None]
        if not values:
            return "not measured"
        value = self.combine(values)
        verdict = f"{'met' if value >= self.least else 'missed'}: {self.show(value)}"
        if len(values) < len(cells):
            return f"open; in {len(values)} of {len(cells)} cells, {verdict}"
        return verdict


TARGETS = (
    Target(
        f"Up to {FEW_TOKENS} tokens, worst share of the bandwidth on the large shapes",
        lambda cell: is_decode(cell) and (cell.block.width, cell.block.hidden) in LARGE_SHAPES,
        bandwidth_share,
        min,
        0.9,
        percent,
    ),
    Target(f"Up to {FEW_TOKENS} tokens, mean score", is_decode, score, geometric_mean, 1.3),
    Target(
        f"From {MANY_TOKENS} tokens, mean score",
        lambda cell: cell.variant == MAIN_VARIANT and cell.tokens >= MANY_TOKENS,
        score,
        geometric_mean,
        1.05,
    ),
    Target("Worst score of any cell", lambda cell: True, score, min, 1),
)

"""What a run measured. `results.json` holds exactly these fields."""

from dataclasses import dataclass, field
from typing import Any

from .contestants import GLU, PEERS
from .suite import Block


@dataclass
class Timing:
    ms: float
    """The median of `rounds_ms`."""
    rounds_ms: list[float]
    """The median call of each turn."""
    error: float
    huge_page_share: float
    facts: dict[str, Any]
    """What the worker says of itself: its version and, for glu, its scratch and set-up times."""


@dataclass
class Cell:
    part: str
    block: Block
    threads: int
    tokens: int
    routing: str = ""
    """Of a mixture, a key of `routing.SKEWS`."""
    touched: int = 1
    """Of a mixture, how many experts the tokens choose."""
    timings: dict[str, Timing] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why a contestant has no time."""

    def __str__(self) -> str:
        return f"{self.block.shape} {self.block.type} threads={self.threads} tokens={self.load}"

    @property
    def load(self) -> str:
        return f"{self.tokens} {self.routing}".strip()

    @property
    def entered(self) -> set[str]:
        return {*self.timings, *self.missing}

    def ms(self, name: str | None) -> float | None:
        return self.timings[name].ms if name in self.timings else None

    def speedup(self, name: str, over: str | None) -> float | None:
        ours, theirs = self.ms(name), self.ms(over)
        return theirs / ours if ours and theirs else None

    @property
    def fastest_peer(self) -> str | None:
        names = [peer.name for peer in PEERS if peer.name in self.timings]
        return min(names, key=lambda name: self.timings[name].ms, default=None)

    @property
    def score(self) -> float | None:
        return self.speedup(GLU.name, over=self.fastest_peer)


@dataclass
class CompileTime:
    block: Block
    layers: int
    ms: float


@dataclass
class Results:
    cpu: str
    command: str
    seconds: float = 0
    rooflines: dict[int, list[dict[str, float]]] = field(default_factory=dict)
    """For each thread count, what `glu-bench --roofline` printed before each race."""
    cells: list[Cell] = field(default_factory=list)
    compile_times: list[CompileTime] = field(default_factory=list)

    def part(self, name: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.part == name]

    def rates(self, threads: int, name: str) -> list[float]:
        return [roofline[name] for roofline in self.rooflines[threads]]

    def roofline_ms(self, cell: Cell) -> float:
        """From the best rates of the run, so that a noisy moment cannot lower the bar."""
        # f16 is widened and multiplied as f32.
        operands = "f32" if cell.block.type == "f16" else cell.block.operand_type
        peak = f"{operands}_per_second"
        read, compute = (max(self.rates(cell.threads, name)) for name in ("bytes_per_second", peak))
        return cell.block.roofline_ms(cell.tokens, read, compute, cell.touched)

    def roofline_share(self, cell: Cell, name: str | None) -> float | None:
        ms = cell.ms(name)
        return self.roofline_ms(cell) / ms if ms else None

"""What a run measured. `results.json` holds exactly these fields."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Generic, NamedTuple, TypeVar

from .manifest import Cell

T = TypeVar("T")

# The most error that a kernel may have, over PyTorch's on the same operands.
ERROR_BOUND = 2
CLEAN = "clean"
TIMED_OUT = "timed out"


class Peer(NamedTuple):
    is_packed: bool
    """Whether gate and value are one matrix."""
    is_compiled: bool
    is_for_mixtures: bool = False


PEERS = {
    "eager": Peer(is_packed=False, is_compiled=False),
    "cublas-packed": Peer(is_packed=True, is_compiled=False),
    "compile": Peer(is_packed=False, is_compiled=True),
    "compile-packed": Peer(is_packed=True, is_compiled=True),
    "loop": Peer(is_packed=False, is_compiled=False, is_for_mixtures=True),
    "grouped-mm": Peer(is_packed=True, is_compiled=False, is_for_mixtures=True),
    "compile-grouped": Peer(is_packed=True, is_compiled=True, is_for_mixtures=True),
}


def peers_of(cell: Cell) -> list[str]:
    return [
        name for name, peer in PEERS.items() if peer.is_for_mixtures == bool(cell.block.experts)
    ]


class Error(NamedTuple):
    """Normwise, against float64."""

    tokens: int
    ours: float
    pytorch: float


class Rates(NamedTuple):
    bytes_per_second: float
    peak_per_second: float


@dataclass
class Outcome(Generic[T]):
    """For each kernel or peer, a value or why there is none."""

    values: dict[str, T] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass
class Record:
    """Of one cell. A step that has not run is None."""

    errors: dict[str, list[Error]] | None = None
    sanitizer: dict[str, str] = field(default_factory=dict)
    """For each tool, "clean", "timed out ..." or what it printed."""
    turns_ms: dict[str, list[float]] | None = None
    rates: Rates | None = None
    """As measured by the command that timed this cell."""
    failures: dict[str, str] = field(default_factory=dict)

    def ms(self, name: str | None) -> float | None:
        turns = (self.turns_ms or {}).get(name or "")
        return median(turns) if turns else None

    def fastest(self, names: list[str]) -> str | None:
        times = {name: ms for name in names if (ms := self.ms(name))}
        return min(times, key=lambda name: times[name], default=None)

    def score(self, name: str | None) -> float | None:
        """The fastest peer's time over this one's."""
        ours, theirs = self.ms(name), self.ms(self.fastest(list(PEERS)))
        return theirs / ours if ours and theirs else None

    def roofline_share(self, cell: Cell, name: str | None) -> float | None:
        ms = self.ms(name)
        return cell.roofline_ms(*self.rates) / ms if ms and self.rates else None

    def is_clean(self, tool: str) -> bool | None:
        """None if the tool has no verdict."""
        report = self.sanitizer.get(tool, TIMED_OUT)
        return None if report.startswith(TIMED_OUT) else report == CLEAN

    def problems(self) -> dict[str, str]:
        """All that went wrong, by kernel, peer or tool."""
        imprecise = {
            name: f"an error of {ours:.1e} with tokens={tokens}, where PyTorch has {pytorch:.1e}"
            for name, errors in (self.errors or {}).items()
            for tokens, ours, pytorch in errors
            if ours > ERROR_BOUND * pytorch
        }
        unclean = {
            tool: text for tool, text in self.sanitizer.items() if self.is_clean(tool) is False
        }
        return imprecise | self.failures | unclean


@dataclass
class Results:
    bundle: str
    """The manifest's digest."""
    gpu: str
    pytorch: str
    records: dict[str, Record] = field(default_factory=dict)

    def __getitem__(self, cell: Cell) -> Record:
        return self.records.get(str(cell), Record())

    def write(self, path: Path) -> None:
        """In one step, since the command may be killed at any time."""
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(dataclasses.asdict(self)))
        draft.replace(path)

    @staticmethod
    def read(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        records = {cell: Record(**record) for cell, record in fields["records"].items()}
        for record in records.values():
            record.rates = record.rates and Rates(*record.rates)
            for errors in (record.errors or {}).values():
                errors[:] = map(Error._make, errors)
        return Results(**fields | {"records": records})

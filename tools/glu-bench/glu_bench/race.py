"""Times contestants against each other on one block and thread count.

They take short turns in a shuffled order, so that a machine whose speed drifts slows all alike.
"""

import contextlib
import math
import random
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .contestants import Contestant
from .peers.serve import Message
from .problem import Problem
from .program import write_program
from .results import Cell, Timing
from .routing import Routings
from .suite import TOLERANCES, Block
from .worker import Worker, WorkerError

TURN_MS = 25
# How many times its effort a cell may take while something disturbs it.
PATIENCE = 3


@dataclass(frozen=True)
class Effort:
    """A cell goes on until it has had both."""

    rounds: int
    seconds_per_contestant: float


def setup(contestant: Contestant, block: Block, threads: int, layers: int = 1) -> Message:
    """A worker's first message, as yet with no weights."""
    return {
        "contestant": contestant.name,
        "width": block.width,
        "hidden": block.hidden,
        "experts": block.experts,
        "choices": block.choices,
        "type": block.stored_type,
        "threads": threads,
        "program": write_program(block, contestant.gate, contestant.orientation, layers),
        "prepare": contestant.prepare,
        "compact": contestant.compact,
        "round_activations": block.operand_type == "int8",
        "target": contestant.target,
        "weights": [],
        "copies": 0,
    }


class Race(contextlib.ExitStack):
    """Keeps the workers, and their weights, from one token count to the next."""

    def __init__(self, problem: Problem, threads: int, copies: int) -> None:
        super().__init__()
        self._problem = problem
        self._threads = threads
        self._copies = copies
        self._workers: dict[Contestant, Worker] = {}
        self._missing: dict[str, str] = {}

    @contextlib.contextmanager
    def _dropping_on_error(self, contestant: Contestant) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self._missing[contestant.name] = str(error)
            self._workers.pop(contestant, None)

    def enter(self, contestant: Contestant, tools: Path) -> None:
        message = setup(contestant, self._problem.block, self._threads) | {
            "weights": list(map(str, self._problem.weight_paths(contestant.orientation))),
            "copies": self._copies,
            "tools": str(tools),
        }
        with self._dropping_on_error(contestant):
            worker = Worker(contestant.command(tools), self._threads, contestant.target)
            self.callback(worker.close)
            worker.ask(**message)
            self._workers[contestant] = worker

    def run(self, cell: Cell, effort: Effort) -> None:
        """Fills in the timings of `cell`."""
        block, facts = cell.block, {}
        routings = Routings.draw(block, cell.tokens, cell.routing) if cell.routing else None
        cell.touched = routings.touched if routings else 1
        for contestant, worker in list(self._workers.items()):
            with self._dropping_on_error(contestant):
                path = str(self._problem.input_path)
                facts[contestant] = worker.ask(do="bind", path=path, tokens=cell.tokens)
                if routings:
                    self._route(worker, routings)
                # A virtual machine's host may have unmapped weights that lay idle.
                calls = 0
                while calls * cell.touched < self._copies * max(block.experts, 1):
                    calls += len(worker.ask(do="time", ms=TURN_MS)["ms"])

        rounds = self._take_turns(effort)

        output = self._problem.folder / "output"
        for contestant, worker in list(self._workers.items()):
            with self._dropping_on_error(contestant):
                last = worker.ask(do="save", path=str(output))["routing"]
                expected = (
                    self._problem.expected_mixture(routings, last, contestant.gate)
                    if routings
                    else self._problem.expected(cell.tokens, contestant.gate)
                )
                error = self._problem.error(output, cell.tokens, expected)
                if error > TOLERANCES[block.operand_type]:
                    cell.missing[contestant.name] = f"wrong result, with an error of {error:.1e}"
                    continue
                times = rounds[contestant]
                cell.timings[contestant.name] = Timing(
                    median(times), times, error, worker.huge_page_share(), facts[contestant]
                )
        cell.missing |= self._missing

    def _route(self, worker: Worker, routings: Routings) -> None:
        # A worker may have mapped the files, so each gets its own.
        folder = Path(tempfile.mkdtemp(dir=self._problem.folder))
        routings.experts.tofile(folder / "experts")
        routings.weights.tofile(folder / "weights")
        worker.ask(do="route", path=str(folder / "experts"), weights=str(folder / "weights"))

    def _take_turns(self, effort: Effort) -> dict[Contestant, list[float]]:
        rounds: dict[Contestant, list[float]] = {contestant: [] for contestant in self._workers}
        start = time.monotonic()
        budget = effort.seconds_per_contestant * len(rounds)
        finished = 0
        while self._workers:
            patience = PATIENCE if any(map(is_unsettled, rounds.values())) else 1
            if (
                finished >= patience * effort.rounds
                and time.monotonic() - start >= patience * budget
            ):
                break
            for contestant in random.sample(list(self._workers), len(self._workers)):
                if finished and is_far_behind(contestant, rounds):
                    continue
                with self._dropping_on_error(contestant):
                    calls = self._workers[contestant].ask(do="time", ms=TURN_MS)["ms"]
                    # The first call wakes the threads and brings the code back into the caches.
                    rounds[contestant].append(median(calls[1:] or calls))
            finished += 1
        return rounds


def is_unsettled(times: list[float]) -> bool:
    return bool(times) and median(times) > 1.25 * min(times)


def is_far_behind(contestant: Contestant, rounds: dict[Contestant, list[float]]) -> bool:
    """Whether more turns would cost seconds each, and could not make it the fastest peer."""
    best_peer = min(
        (median(times) for other, times in rounds.items() if other.is_peer and times),
        default=math.inf,
    )
    return contestant.is_peer and min(rounds[contestant]) > max(1000, 2 * best_peer)

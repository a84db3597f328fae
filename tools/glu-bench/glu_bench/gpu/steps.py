"""The steps of a run: check, sanitize, time. Each passes over the cells that it has done."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from ..tables import ratio
from .jobs import Jobs
from .manifest import DEFAULT, Cell, Kernel, Manifest
from .results import PEERS, TIMED_OUT, Error, Outcome, Rates, Record, Results, peers_of
from .sanitizer import sanitize, tools_for
from .worker import Budget, CrashError, OutOfTimeError, Worker

T = TypeVar("T")

# Candidates share kernels, so a bad one could make each of them hang in turn.
MOST_CRASHES = 3
MOST_SANITIZERS = 8


def survive(attempt: Callable[[list[str]], Outcome[T]], names: list[str]) -> Outcome[T]:
    """After a crash, tries again without the culprit."""
    failures: dict[str, str] = {}
    while left := [name for name in names if name not in failures]:
        try:
            outcome = attempt(left)
            return Outcome(outcome.values, outcome.failures | failures)
        except CrashError as crash:
            failures[crash.culprit] = str(crash)
            if crash.culprit not in left:
                failures |= dict.fromkeys(left, "not run, since the set-up failed")
            elif len(failures) == MOST_CRASHES:
                candidates = (n for n in left if n not in (crash.culprit, DEFAULT, *PEERS))
                failures |= dict.fromkeys(candidates, f"not run after {MOST_CRASHES} crashes")
    return Outcome({}, failures)


class Steps:
    def __init__(
        self, manifest: Manifest, worker: Worker, budget: Budget, results: Results, path: Path
    ) -> None:
        self._manifest = manifest
        self._worker = worker
        self._budget = budget
        self._results = results
        self._path = path

    def _record(self, cell: Cell) -> Record:
        return self._results.records.setdefault(str(cell), Record())

    def _kernels(self, cell: Cell, names: list[str]) -> list[Kernel]:
        return [kernel for kernel in self._manifest.kernels[str(cell)] if kernel.name in names]

    def _unfailed(self, cell: Cell) -> list[str]:
        names = (kernel.name for kernel in self._manifest.kernels[str(cell)])
        return [name for name in names if name not in self._results[cell].failures]

    def _save(self, cell: Cell, news: str) -> None:
        self._results.write(self._path)
        print(f"{cell}: {news}", flush=True)

    def check(self, cells: list[Cell]) -> None:
        def attempt(cell: Cell, names: list[str]) -> Outcome[list[Error]]:
            return self._worker.ask(Jobs.check, cell, self._kernels(cell, names))

        for cell in cells:
            record, names = self._record(cell), self._unfailed(cell)
            if record.errors is None:
                outcome = survive(functools.partial(attempt, cell), names)
                record.errors, record.failures = outcome.values, outcome.failures
                self._save(cell, f"{len(self._unfailed(cell))} of {len(names)} kernels are right")

    def sanitize(self, cells: list[Cell], program: str, seconds: float) -> None:
        """Several at once, since the sanitizer spends most of its time on the host."""
        timed_out = f"{TIMED_OUT} after {seconds:g} s"

        def is_due(cell: Cell, tool: str) -> bool:
            """Only another limit is a reason to try again."""
            report = self._results[cell].sanitizer.get(tool, TIMED_OUT)
            return report.startswith(TIMED_OUT) and report != timed_out

        def run(cell: Cell, tool: str) -> str:
            limit = self._budget.limit(seconds)
            report = sanitize(program, tool, cell, self._unfailed(cell), limit)
            if report is None and limit < seconds:
                raise OutOfTimeError
            return report or timed_out

        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_SANITIZERS)) as pool:
            runs = {
                pool.submit(run, cell, tool): (cell, tool)
                for cell in cells
                for tool in tools_for(cell)
                if self._unfailed(cell) and is_due(cell, tool)
            }
            try:
                for finished in as_completed(runs):
                    cell, tool = runs[finished]
                    self._record(cell).sanitizer[tool] = report = finished.result()
                    self._save(cell, f"{tool} says: {report.splitlines()[0]}")
            finally:
                pool.shutdown(cancel_futures=True)

    def time(self, cells: list[Cell], peers: list[str]) -> None:
        @functools.cache
        def rates(type: str) -> Rates:
            return self._worker.ask(Jobs.measure_rates, type)

        def attempt(cell: Cell, names: list[str]) -> Outcome[list[float]]:
            self._record(cell).rates = rates(cell.block.type)
            roofline_ms = cell.roofline_ms(*rates(cell.block.type))
            rivals = [name for name in names if name in peers]
            return self._worker.ask(
                Jobs.time, cell, self._kernels(cell, names), rivals, roofline_ms
            )

        for cell in cells:
            record, names = self._record(cell), self._unfailed(cell)
            # Times count only if taken in turns, so a peer that is new has everybody run again.
            rivals = [peer for peer in peers if peer in peers_of(cell)]
            tried = {*(record.turns_ms or ()), *record.failures}
            if names and not tried >= {*names, *rivals}:
                names += [peer for peer in rivals if peer not in record.failures]
                outcome = survive(functools.partial(attempt, cell), names)
                record.turns_ms = outcome.values
                record.failures |= outcome.failures
                self._save(cell, f"the default scores {ratio(record.score(DEFAULT))}")

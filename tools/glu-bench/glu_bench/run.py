"""Runs the parts of the benchmark and shows how far it has come."""

import contextlib
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from tqdm import tqdm

from .contestants import GLU
from .plan import CORES, LAYER_COUNTS, Part
from .problem import Problem
from .race import Effort, Race, setup
from .results import Cell, CompileTime, Results
from .suite import Block
from .worker import Worker, environment

# Each copy is a session of ONNX Runtime and a few mappings of glu.
MOST_COPIES = 1024


class Runner:
    def __init__(self, tools: Path, effort: Effort, results: Results) -> None:
        self._tools = tools
        self._effort = effort
        self._results = results

    def run(self, parts: dict[str, Part]) -> None:
        total = sum(part.cell_count for part in parts.values())
        with tqdm(total=total, unit="cell", smoothing=0, disable=None) as self._progress:
            for name, part in parts.items():
                for block in part.blocks:
                    if name == "compile":
                        self._time_compiler(block)
                    else:
                        self._time_block(name, part, block)

    def _time_block(self, name: str, part: Part, block: Block) -> None:
        with tempfile.TemporaryDirectory(prefix="glu-bench-") as folder:
            problem = Problem(block, part.tokens, Path(folder), part.trained)
            for threads in part.threads:
                # Workers inherit this, so that all of them get the same cores.
                os.sched_setaffinity(0, CORES[:threads])
                cold_bytes = self._measure_roofline(threads)["cold_bytes"]
                copies = math.ceil(cold_bytes / block.weight_bytes / max(block.experts, 1))
                if copies > MOST_COPIES:
                    self._progress.write(f"warning: {block.shape} is small enough to stay in cache")
                with Race(problem, threads, min(copies, MOST_COPIES)) as race:
                    for contestant in (c for c in part.contestants if c.enters(block)):
                        self._progress.set_description(f"loading {contestant.name}")
                        race.enter(contestant, self._tools)
                    for tokens, routing in part.loads(block):
                        cell = Cell(name, block, threads, tokens, routing)
                        self._progress.set_description(str(cell))
                        race.run(cell, self._effort)
                        self._record(cell)

    def _record(self, cell: Cell) -> None:
        self._results.cells.append(cell)
        entries = [f"{name} {timing.ms:.3f}" for name, timing in cell.timings.items()]
        entries += [f"{name} missing" for name in cell.missing]
        entries.append(f"roofline {self._results.roofline_ms(cell):.3f} ms")
        if cell.score:
            entries.append(f"score {cell.score:.2f}x")
        self._progress.write(f"{cell}: {', '.join(entries)}")
        self._progress.update()

    def _measure_roofline(self, threads: int) -> dict[str, float]:
        command = [*GLU.command(self._tools), "--roofline", f"--threads={threads}"]
        rooflines = self._results.rooflines.setdefault(threads, [])
        rooflines.append(json.loads(subprocess.check_output(command, env=environment(threads))))
        return rooflines[-1]

    def _time_compiler(self, block: Block) -> None:
        """Each compilation is the first of its process, as it is for a user."""
        os.sched_setaffinity(0, CORES)
        for layers in LAYER_COUNTS:
            self._progress.set_description(f"compiling {layers} layers")
            times = []
            for _ in range(self._effort.rounds):
                with contextlib.closing(Worker(GLU.command(self._tools), 1)) as worker:
                    times.append(worker.ask(**setup(GLU, block, 1, layers))["compile_ms"])
            self._results.compile_times.append(CompileTime(block, layers, median(times)))
            self._progress.write(
                f"{block.shape} {block.type} layers={layers}: compiled in {median(times):.0f} ms"
            )

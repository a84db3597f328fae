"""Checks, sanitizes and times the kernels of this bundle on the first GPU.

Writes results.json after every step of every cell, and results.md at the end. A run goes on from
the results that it finds. Lists are separated by commas. Exits with 1 if a kernel is wrong, and
otherwise with 3 if the time ran out.
"""

import argparse
import contextlib
import math
import shutil
import sys
import time
from operator import attrgetter
from pathlib import Path

from ..arguments import count, list_of, one_of, positive
from ..suite import Block
from .device import Gpu
from .jobs import Effort, Jobs
from .manifest import BUNDLE, MAIN_VARIANT, Cell, Manifest, add_selection, expand_quick
from .report import Report
from .results import PEERS, Results
from .steps import Steps
from .worker import Budget, CrashError, OutOfTimeError, Worker

QUICK_MINUTES = 4.5
UNFINISHED = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.py", description=__doc__)
    add = parser.add_argument
    add_selection(parser)
    add("--minutes", type=positive, help="stop after so long (no limit)")
    steps = {name: name for name in ("sanitize", "time")}
    add("--skip", type=list_of(one_of(steps)), default=(), help=f"of {', '.join(steps)}")
    peers = {name: name for name in PEERS}
    add("--peers", type=list_of(one_of(peers)), default=peers, help=f"of {', '.join(peers)}")
    add("--rounds", type=count, default=15, help="turns in a cell (%(default)s)")
    add("--turn-ms", type=positive, default=1, help="a graph's least length (%(default)s)")
    add("--hang-seconds", type=positive, default=15, help="a kernel's most (%(default)s)")
    add("--sanitizer", default="compute-sanitizer", help="the program (%(default)s)")
    add("--sanitizer-seconds", type=positive, default=60, help="for a cell (%(default)s)")
    add("--output", type=Path, default="results", help="the results' folder (%(default)s)")
    arguments = parser.parse_args()
    expand_quick(arguments)
    arguments.minutes = arguments.minutes or (QUICK_MINUTES if arguments.quick else math.inf)
    return arguments


def select_cells(manifest: Manifest, arguments: argparse.Namespace) -> list[Cell]:
    cells = manifest.cells
    shapes = [Block.of(shape, MAIN_VARIANT).shape for shape in arguments.shapes or ()]
    for flag, chosen, values in (
        ("--shape", shapes, attrgetter("block.shape")),
        ("--tokens", arguments.tokens, attrgetter("tokens")),
        ("--variants", arguments.variants, attrgetter("variant")),
    ):
        if chosen:
            cells = [cell for cell in cells if values(cell) in chosen]
            if missing := {*chosen} - {*map(values, manifest.cells)}:
                sys.exit(f"error: {flag}: the bundle has no cell with {min(missing)}")
    if not cells:
        sys.exit("error: no cell of the bundle has that shape, token count and variant")
    return cells


def resume(path: Path, fresh: Results) -> Results:
    if not path.exists():
        return fresh
    try:
        old = Results.read(path)
    except (ValueError, LookupError, TypeError):
        sys.exit(f"error: {path} holds no results of this script; choose another --output")
    if (old.bundle, old.gpu, old.pytorch) != (fresh.bundle, fresh.gpu, fresh.pytorch):
        sys.exit(f"error: {path} is of another bundle, GPU or PyTorch; choose another --output")
    return old


def main(open_gpu: type[Gpu] = Gpu) -> None:
    arguments = parse_arguments()
    budget = Budget(time.monotonic() + 60 * arguments.minutes)
    manifest = Manifest.read(BUNDLE)
    cells = select_cells(manifest, arguments)
    sanitizer = shutil.which(arguments.sanitizer)
    effort = Effort(arguments.rounds, arguments.turn_ms, arguments.hang_seconds)
    path = arguments.output / "results.json"

    is_finished = False
    with contextlib.closing(Worker(open_gpu, effort, budget)) as worker:
        try:
            results = resume(path, Results(manifest.digest, *worker.ask(Jobs.identify)))
            arguments.output.mkdir(parents=True, exist_ok=True)
        except CrashError as error:
            sys.exit(f"error: cannot use a GPU: {error}")
        except OutOfTimeError:
            sys.exit("error: the time ran out before the GPU was ready")
        except OSError as error:
            sys.exit(f"error: {error}")
        steps = Steps(manifest, worker, budget, results, path)
        with contextlib.suppress(OutOfTimeError, KeyboardInterrupt):
            steps.check(cells)
            if sanitizer and "sanitize" not in arguments.skip:
                steps.sanitize(cells, str(Path(sanitizer).absolute()), arguments.sanitizer_seconds)
            if "time" not in arguments.skip:
                steps.time(cells, list(arguments.peers))
            is_finished = True

    report = str(Report(manifest, results, has_sanitizer=bool(sanitizer)))
    (arguments.output / "results.md").write_text(report)
    print(f"\n{report}The results are in {arguments.output}.")
    if not is_finished:
        print("Cells are left. The same command goes on from here.")
    if any(results[cell].problems().keys() - PEERS.keys() for cell in cells):
        sys.exit("error: glu failed in some cells")
    sys.exit(0 if is_finished else UNFINISHED)

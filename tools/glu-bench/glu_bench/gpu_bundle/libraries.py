"""Compiles the default schedules and the candidates of one block."""

import itertools
import re
import subprocess
from pathlib import Path

from ..gates import OTHER_GATES, SWIGLU
from ..gpu.manifest import DEFAULT, Cell, Kernel
from ..program import write_program
from ..suite import ELEMENT_BYTES
from .schedules import Schedule, vary, with_fewer_stages

GATES = {gate.name: gate for gate in (SWIGLU, *OTHER_GATES)}
# Each projection's name, and its number of matrices.
PROJECTIONS = (("up", 2), ("down", 1))
TMA_ALIGNMENT = 16
# That of Ubuntu 22.04 and RHEL 9.
NEWEST_GLIBC = 34


class BuildError(Exception):
    pass


class Compiler:
    def __init__(self, tools: Path, target: str, bundle: Path, candidates: int) -> None:
        self._tools = tools
        self._target = target
        self._bundle = bundle
        self._candidates = candidates

    def _run(self, tool: str, program: str, *flags: str, may_fail: bool = False) -> str:
        command = [str(self._tools / tool), "-", *flags]
        finished = subprocess.run(command, input=program, capture_output=True, text=True)
        if finished.returncode not in (0, int(may_fail)):
            raise BuildError(f"{tool} failed: {finished.stderr.strip()}")
        return finished.stdout

    def _plan(self, program: str, *flags: str, may_fail: bool = False) -> str:
        flags += (f"--glu-plan-gpu=target={self._target}", "--mlir-print-local-scope")
        return self._run("glu-opt", program, *flags, may_fail=may_fail)

    def _link(self, name: str, program: str, *flags: str) -> str:
        path = self._bundle / "kernels" / f"{name}.so"
        path.parent.mkdir(exist_ok=True)
        flags += (f"--target={self._target}", "--emit=so", "-o", str(path))
        self._run("glu-compile", program, *flags)
        path.with_suffix(".h").unlink()
        glibc = max(map(int, re.findall(rb"GLIBC_2\.(\d+)", path.read_bytes())), default=0)
        if glibc > NEWEST_GLIBC:
            raise BuildError(f"{path.name} needs glibc 2.{glibc}; the limit is 2.{NEWEST_GLIBC}")
        return str(path.relative_to(self._bundle))

    def compile(self, cells: list[Cell]) -> dict[str, list[Kernel]]:
        """`cells` are of one program. Those with one schedule share its candidates."""
        first = cells[0]
        name = first.stem if first.block.experts else f"{first.stem}-{first.variant}"
        program = write_program(first.block, GATES[first.gate], first.orientation)
        default = self._link(name, program, f"--name={DEFAULT}")
        planned = self._plan(program, "--glu-fuse", "--canonicalize")
        schedules = Schedule.parse_all(planned)

        def schedule_of(cell: Cell) -> Schedule:
            return next(schedule for schedule in schedules if cell.tokens <= schedule.up_to)

        kernels = {}
        ordered = sorted(cells, key=lambda cell: cell.tokens)
        for schedule, group in itertools.groupby(ordered, schedule_of):
            *others, largest = group
            candidates = self._choose_candidates(planned, schedule, largest)
            # In one library, they share the kernels that they leave as they are.
            functions = (write_function(planned, *candidate) for candidate in candidates.items())
            library = self._link(f"{name}-{largest.tokens}", "".join(functions))
            for cell in (*others, largest):
                kernels[str(cell)] = [
                    Kernel(DEFAULT, default, str(schedule)),
                    *(Kernel(entry, library, str(text)) for entry, text in candidates.items()),
                ]
        return kernels

    def _choose_candidates(
        self, planned: str, default: Schedule, cell: Cell
    ) -> dict[str, Schedule]:
        """Each changes one projection, so that a time says what the change is worth."""
        shapes = cell.block.weight_shapes(cell.orientation)[1:]
        chosen: dict[str, Schedule] = {}
        for projection, (name, matrices) in enumerate(PROJECTIONS):
            tiling = default.tilings[projection]
            rows = (cell.block.width, shapes[projection][1])
            fits_tma = all(n * ELEMENT_BYTES[cell.block.type] % TMA_ALIGNMENT == 0 for n in rows)
            ideas = [
                [default.with_tiling(projection, fitted) for fitted in with_fewer_stages(idea)]
                for idea in vary(tiling, cell.tokens, matrices, fits_tma)
            ]
            valid = self._verify(planned, list(itertools.chain(*ideas)))
            fitting = (next((s for s in attempts if s in valid), None) for attempts in ideas)
            same = (tiling, tiling if fits_tma else tiling.fallback)
            new = [s for s in dict.fromkeys(fitting) if s and s.tilings[projection] not in same]
            chosen |= {f"{name}{n}": s for n, s in enumerate(new[: self._candidates], start=1)}
        return chosen

    def _verify(self, planned: str, schedules: list[Schedule]) -> set[Schedule]:
        """Returns those that the compiler can follow; glu-opt prints no others."""
        program = "// -----\n".join(write_function(planned, "main", s) for s in schedules)
        return set(Schedule.parse_all(self._plan(program, "--split-input-file", may_fail=True)))


def write_function(planned: str, name: str, schedule: Schedule) -> str:
    """The only function of the module `planned`, with another name and schedule."""
    function = planned[planned.index("func.func") : planned.rindex("}")]
    return re.sub(r"schedules \[.*\]", f"schedules [{schedule}]", function).replace(
        "@main", f"@{name}"
    )

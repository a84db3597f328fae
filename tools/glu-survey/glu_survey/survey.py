"""Takes one class from source to verdict."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from .build import build
from .discover import Candidate
from .gates import has_gate
from .program import Program, ToolError

# Both sides sum in f32. Taking one GELU for the other gives about 1e-4.
TOLERANCE = 1e-5


class Verdict(Enum):
    MIXTURE = "glu.moe"
    WHOLE = "glu.ffn"
    GATE = "glu.gated_matmul"
    PART = "fused in part"
    UNFUSED = "not fused"
    FAULT = "FAULT"
    BAD_EXPORT = "exports wrongly"
    NO_EXPORT = "does not export"
    NO_GATE = "has no gate"
    NO_INSTANCE = "not built"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str = ""
    error: float | None = None


def _first_line(fault: Exception) -> str:
    lines = str(fault).strip().splitlines() or [type(fault).__name__]
    return lines[0][:200]


def check(program: Program) -> Outcome:
    try:
        fusion = program.fuse()
        error = program.measure_error()
        if not error <= TOLERANCE:
            # This fails unless the unfused export, in f64, gives the same result.
            program.measure_error("--check", f"--tolerance={TOLERANCE}")
            return Outcome(Verdict.BAD_EXPORT, "the unfused IR differs from PyTorch too", error)
    except ToolError as fault:
        return Outcome(Verdict.FAULT, _first_line(fault))
    if fusion.count("glu.moe", gated=True):
        verdict = Verdict.MIXTURE
    elif fusion.count("glu.ffn", gated=True):
        verdict = Verdict.WHOLE
    elif fusion.count("glu.gated_matmul", gated=True):
        verdict = Verdict.GATE
    elif fusion.count("glu.ffn", gated=False):
        verdict = Verdict.PART
    else:
        verdict = Verdict.UNFUSED
    return Outcome(verdict, "; ".join(fusion.reasons), error)


def survey(candidate: Candidate, folder: Path) -> Outcome:
    # Other people's constructors and exporters may raise anything.
    try:
        block, inputs = build(candidate)
    except Exception as fault:
        return Outcome(Verdict.NO_INSTANCE, _first_line(fault))
    if not has_gate(block, inputs):
        return Outcome(Verdict.NO_GATE)
    try:
        program = Program(folder).export(block, inputs)
    except Exception as fault:
        return Outcome(Verdict.NO_EXPORT, _first_line(fault))
    return check(program)

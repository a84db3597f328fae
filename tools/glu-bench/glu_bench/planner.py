"""Compares the planner's schedule with the best that `glu-run --tune` finds, on random shapes."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .cases import HEADER, Case, draw_cases, make_parser
from .gates import SWIGLU
from .program import write_program
from .tables import ratio, table
from .worker import environment

PLANNED = re.compile(r"token\(s\), against\n +(.+)")
WINNER = re.compile(r"against the planner's:\n.* ms +([\d.]+)x +(.+)\ntaking it")


@dataclass(frozen=True)
class Outcome:
    case: Case
    planned: str
    gain: float = 1
    winner: str = "the same"


def tune(case: Case, tools: Path) -> Outcome:
    activations = "int8" if case.block.operand_type == "int8" else "float"
    flags = [f"--tokens={case.tokens}", f"--threads={case.threads}", f"--activations={activations}"]
    done = subprocess.run(
        [tools / "glu-run", "-", "--tune", *flags],
        input=write_program(case.block, SWIGLU, "out_in"),
        env=environment(case.threads),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"error: glu-run failed on {case}:\n{done.stderr}")
    (planned,) = PLANNED.findall(done.stderr)
    if done.stderr.endswith("keeping the planner's\n"):
        return Outcome(case, f"`{planned}`")
    ((gain, winner),) = WINNER.findall(done.stderr)
    return Outcome(case, f"`{planned}`", float(gain), f"`{winner}`")


def report(outcomes: list[Outcome]) -> str:
    return table(
        "The planner beside the tuner",
        "The planner's time over the winner's, timed afresh after the search; the worst first.",
        [*HEADER, "Gap", "The planner's", "The winner"],
        (
            [*outcome.case.row, ratio(outcome.gain), outcome.planned, outcome.winner]
            for outcome in sorted(outcomes, key=lambda outcome: -outcome.gain)
        ),
    )


def main() -> None:
    arguments = make_parser("bench-plans", __doc__, cases=8).parse_args()
    if not (arguments.tools / "glu-run").exists():
        sys.exit(f"error: {arguments.tools / 'glu-run'} is not built")
    outcomes = []
    try:
        for case in draw_cases(arguments.count, arguments.seed, arguments.types):
            outcomes.append(tune(case, arguments.tools))
            print(*case.row, ratio(outcomes[-1].gain), file=sys.stderr)
    finally:
        print(report(outcomes))


main()

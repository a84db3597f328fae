"""Builds each gated block of transformers, timm and diffusers with tiny random weights, exports
it, fuses it, runs it and compares with PyTorch. Fails if one that exports is not right."""

import argparse
import os
import shutil
import sys
import tempfile
import warnings
from fnmatch import fnmatch
from pathlib import Path

# Some default configurations would fetch a backbone. The hub reads this when it is imported.
os.environ["HF_HUB_OFFLINE"] = "1"

from .discover import SOURCES, Candidate, find_candidates
from .survey import Outcome, Verdict, survey


def describe(candidate: Candidate, outcome: Outcome) -> str:
    error = "" if outcome.error is None else f", error {outcome.error:.0e}"
    reason = f" ({outcome.reason})" if outcome.reason else ""
    return f"{candidate.name}: {outcome.verdict.value}{error}{reason}"


def summarize(results: list[tuple[Candidate, Outcome]]) -> None:
    print("\n| Blocks (families) | " + " | ".join(SOURCES) + " |")
    print("|---" * (1 + len(SOURCES)) + "|")
    for verdict in Verdict:
        found = [candidate for candidate, outcome in results if outcome.verdict is verdict]
        families = [[c.family for c in found if c.library == library] for library in SOURCES]
        cells = [f"{len(names)} ({len(set(names))})" for names in families]
        print(f"| {verdict.value} | " + " | ".join(cells) + " |")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev survey", description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        default=["*"],
        metavar="PATTERN",
        help="blocks as library/family/class, such as 'transformers/llama/*' (default: all)",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the exports in this folder")
    arguments = parser.parse_args()
    if not (shutil.which("glu-opt") and shutil.which("glu-run")):
        parser.error("glu-opt and glu-run must be on the PATH")
    candidates = list(find_candidates())
    for pattern in arguments.patterns:
        if not any(fnmatch(c.name, pattern) for c in candidates):
            parser.error(f"no block is named like '{pattern}'")

    warnings.simplefilter("ignore")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for candidate in candidates:
            if any(fnmatch(candidate.name, pattern) for pattern in arguments.patterns):
                outcome = survey(candidate, (arguments.keep or Path(scratch)) / candidate.name)
                results.append((candidate, outcome))
                print(describe(candidate, outcome), flush=True)
    summarize(results)
    return int(any(outcome.verdict is Verdict.FAULT for _, outcome in results))


if __name__ == "__main__":
    sys.exit(main())

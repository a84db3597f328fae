# A contestant that is absent, or that computes something else, gets no time.

# REQUIRES: ml_dtypes
# RUN: rm -rf %t && mkdir %t
# RUN: env PYTHONPATH=%{source}/tools/glu-bench %python %s %{tools} %t

import sys
from dataclasses import replace
from pathlib import Path

from glu_bench.contestants import GLU, Contestant
from glu_bench.gates import OTHER_GATES, SWIGLU
from glu_bench.problem import Problem
from glu_bench.race import Effort, Race
from glu_bench.results import Cell
from glu_bench.suite import Block

tools, folder = map(Path, sys.argv[1:])
block = Block(48, 80, "f32")
mislabelled = replace(SWIGLU, ops=OTHER_GATES[0].ops)
cell = Cell("suite", block, threads=1, tokens=5)

with Race(Problem(block, (5,), folder), threads=1, copies=2) as race:
    race.enter(GLU, tools)
    race.enter(replace(GLU, name="wrong", gate=mislabelled), tools)
    race.enter(Contestant("absent", "glu-bench-absent"), tools)
    race.run(cell, Effort(rounds=2, seconds_per_contestant=0))

assert list(cell.timings) == ["glu"], cell
assert len(cell.timings["glu"].rounds_ms) == 2
assert cell.missing["wrong"].startswith("wrong result")
assert cell.missing["absent"] == "glu-bench-absent is not built"

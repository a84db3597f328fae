"""Whichever schedules the tuner takes, its output is the same function."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import re

import numpy as np
from support.blocks import ACTIVATIONS, Block, write
from support.runner import call, identity, run

block = Block((3,), 40, 70, None, lambda g, v: ACTIVATIONS["silu"](g) * v, dynamic=True)
program, arguments, (want,) = write(block, "linalg")

done = call("glu-run", "-", "--tune", "--tokens=3", "--threads=1", stdin=program)
assert done.returncode == 0, done.stderr
assert done.stderr.count("tuning glu.gated_matmul") == 1, done.stderr
assert len(set(re.findall(r" ms .*x +(#glu.schedule.*)", done.stderr))) > 3, done.stderr
assert done.stdout.count("#glu.schedule<") == 3 and "glu.tuned_for_panels" in done.stdout

# Schedules for panels give way if the weights are read in place after all.
for prepare in [True, False]:
    (got,) = run(done.stdout, arguments, f"--prepare={prepare}")
    np.testing.assert_allclose(got, want, atol=1e-5)

for text, flags, message in [
    (identity("f32"), [], "has no block or matmul"),
    (program, ["--check"], "--tune makes its own inputs"),
    (program, ["--target=sm_80"], "--tune needs a CPU target"),
]:
    done = call("glu-run", "-", "--tune", *flags, stdin=text)
    assert done.returncode == 1 and message in done.stderr and not done.stdout, done.stderr

"""What the tests of raising glu.moe share."""

import re

import numpy as np

from .runner import call, optimize, run


def fuse(program):
    """The output of --glu-fuse, and its remarks."""
    done = call("glu-opt", "--glu-fuse", "--remarks-filter=glu-fuse", stdin=program)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


def assert_mixture(program, choices, *expected, reason=None, gathers=0):
    """One glu.moe with that many choices takes the place of all but some gathers of floats."""
    fused, remarks = fuse(program)
    assert fused.count("glu.moe") == 1 and f", {choices} of " in remarks, remarks + fused
    assert len(re.findall(r"tensor\.extract .*\dx(bf16|f16|f32|i8)>", fused)) == gathers, fused
    assert reason in remarks if reason else "[Missed]" not in remarks, remarks
    for text in expected:
        assert text in fused, f"no '{text}' in\n{fused}"
    assert optimize(fused, "--glu-fuse") == fused, "fusing twice differs"
    return fused


def assert_results(program, arguments, *wanted, tolerance=2e-5):
    for got, want in zip(run(program, arguments, results=len(wanted)), wanted, strict=True):
        scale = np.abs(np.nan_to_num(want)).max(initial=0)
        np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=tolerance * scale)

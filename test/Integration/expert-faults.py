"""What a routing may hold, and what an expert that nobody chose may hold."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import sys

import numpy as np
from support.experts import Mixture, write
from support.gpu_schedules import scheduled, warps
from support.runner import optimize, run

MIXTURE = Mixture((3,), experts=4, choices=2, width=20, hidden=40, outputs=20)
text, (x, experts, shares, *weights), _ = write(MIXTURE)
if "--gpu" in sys.argv:
    # One small schedule, as each run compiles the program again.
    programs, flags = [scheduled(text, *[warps([1, 1, 1], 8, 16, 16)] * 2)], ["--target=sm_90a"]
else:
    programs, flags = [text, optimize(text, "--glu-decompose")], []


def refusal(program, *arguments):
    try:
        run(program, arguments, *flags)
    except AssertionError as fault:
        return str(fault)
    raise AssertionError("the call succeeded")


for program in programs:
    for index, share in [(4, 0.5), (4, np.nan), (5, 0), (-1, 0), (2**32, 0), (-(2**63), 1)]:
        bad_experts, bad_shares = experts.copy(), shares.copy()
        bad_experts[2, 1], bad_shares[2, 1] = index, share
        assert "index is out of range" in refusal(program, x, bad_experts, bad_shares, *weights)
    assert "does not match" in refusal(program, x, experts, shares[:, :1], *weights)

    # Experts 0 and 3 are all NaN, and the last token chooses nobody.
    routing = [np.array([[1, 1], [2, 4], [4, 4]]), np.array([[0.25, 0.75], [1, 0], [0, 0]])]
    poisoned = [np.where(np.arange(4)[:, None, None] % 3, stack, np.nan) for stack in weights]
    (got,) = run(program, [x, *routing, *poisoned], *flags)
    (once,) = run(program, [x[:2], np.array([[1], [2]]), np.ones((2, 1)), *weights], *flags)
    np.testing.assert_allclose(got, [*once, np.zeros(20)], atol=1e-5)

    (got,) = run(program, [x, experts[:, :0], shares[:, :0], *weights], *flags)
    np.testing.assert_array_equal(got, np.zeros((3, 20)))

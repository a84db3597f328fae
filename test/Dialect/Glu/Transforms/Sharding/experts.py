"""The processes that share a mixture of experts compute what one would."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import numpy as np
from support.experts import EXTENTS, Mixture, write
from support.grid import check_split, run_split
from support.quantized import FORMATS
from support.runner import TOLERANCES, optimize, run

X, CHOSEN, SHARES, GATE = range(4)
REDUCE = ["all_reduce"]
MIXTURE = Mixture((10,), 6, 4, width=8, hidden=64, outputs=12, routing="with_none", dynamic=False)
FULL = {"hidden_extras": tuple(EXTENTS), "epilogue_extras": tuple(EXTENTS)}


def check(grid, splits, collectives, **changes):
    tolerance = TOLERANCES[changes.get("type", "f32")]
    return check_split(*write(MIXTURE, **changes), grid, splits, collectives, tolerance)


# Experts, whatever their packing.
local = check((3,), {GATE: [[0]]}, REDUCE, packing="gate_first", **FULL)
assert "first_half>(%arg3 : tensor<2x128x8xf32>)" in local, local
narrow = {"type": "bf16", "routing_type": "bf16", "index_type": "i32"}
check((2, 3), {GATE: [[1, 0]]}, REDUCE, **narrow)

# With hidden units too there is still one all-reduce, and each bias is added once.
local = check((2, 2), {GATE: [[1], [0]]}, REDUCE, packing="interleaved", **FULL)
assert "grid_axes = [0, 1] :" in local, local
with_mpi = optimize(local, "--convert-shard-to-mpi", "--canonicalize")
assert with_mpi.count("mpi.allreduce") == 1 and "= shard." not in with_mpi, with_mpi
check((2, 2), {GATE: [[0], [1]]}, REDUCE, format=FORMATS["q4_0"])

# With tokens, with choices; and tokens with output units.
check((2, 2), {X: [[0]], GATE: [[1]]}, REDUCE, tokens=(2, 5), **FULL)
check((2, 2), {CHOSEN: [[], [0]], GATE: [[1]]}, REDUCE, epilogue_extras=("per_choice",))
check((2, 2), {SHARES: [[0]], 5: [[], [1]]}, [], **FULL)


def with_epilogue(body):
    """A mixture whose epilogue makes %r of the sum %s0 and of %e0, and its result."""
    program, arguments, _ = write(MIXTURE, epilogue_extras=("per_expert_unit",))
    program = program.replace("glu.yield %m0", f"{body}\nglu.yield %r")
    return program, arguments, run(program, arguments)[0]


# Any epilogue splits by expert, and an affine one by hidden unit.
check_split(*with_epilogue("%r = math.tanh %m0 : f32"), (2,), {GATE: [[0]]}, REDUCE)
AFFINE = """
    %k = math.exp %e0 : f32
    %0 = math.fma %k, %e0, %s0 : f32
    %1 = arith.subf %k, %0 : f32
    %2 = arith.divf %1, %k : f32
    %3 = math.fma %2, %k, %m0 : f32
    %4 = arith.truncf %3 : f32 to f16
    %bias = arith.truncf %e0 : f32 to f16
    %5 = arith.negf %4 : f16
    %6 = arith.addf %5, %bias : f16
    %7 = arith.extf %6 : f16 to f32
    %r = arith.subf %7, %s0 : f32"""
check_split(*with_epilogue(AFFINE), (4,), {GATE: [[], [0]]}, REDUCE, TOLERANCES["f16"])
check_split(*with_epilogue("%r = math.exp %e0 : f32"), (2,), {GATE: [[], [0]]}, REDUCE)

# An index that is out of range stays an error, also where it would be a process's "no expert".
program, arguments, _ = write(MIXTURE)
for index, share in [(6, 0.5), (7, 0), (9, 0), (-1, 0), (2**32, 0)]:
    arguments[CHOSEN][3, 1], arguments[SHARES][3, 1] = index, share
    try:
        run_split(program, arguments, (2,), {GATE: [[0]]})
    except AssertionError as fault:
        assert "index is out of range" in str(fault), fault
    else:
        raise AssertionError(f"expert {index} was accepted")

# An infinite weight spreads to its token alone, and not as the NaN of infinity times zero.
arguments[CHOSEN][3, 1], arguments[SHARES][3, 1] = 0, np.inf
_, results, _ = run_split(program, arguments, (2,), {GATE: [[0]]})
np.testing.assert_allclose(results[1,], run(program, arguments)[0], atol=1e-5)

"""A split that would give a wrong result is an error that names the cause."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

from dataclasses import replace

import numpy as np
from support import blocks, experts
from support.grid import PARTITION, PROPAGATE, SPLIT, annotate
from support.quantized import FORMATS, draw, write_matmul
from support.runner import assert_refused, optimize

BLOCK = blocks.Block((5,), 8, 6, 7, lambda g, v: g * v)
MIXTURE = experts.Mixture((4,), 3, 3, width=8, hidden=96, outputs=8, dynamic=False)


def dense(splits, grid=(2,), **changes):
    return annotate(blocks.write(replace(BLOCK, **changes), "glu")[0], grid, splits)


def mixture(splits, grid=(2,), **changes):
    return annotate(experts.write(MIXTURE, **changes)[0], grid, splits)


def quantized(name, features, grid=(2,)):
    weight = draw(np.random.default_rng(0), FORMATS[name], 4, features)
    return annotate(write_matmul(weight, "out_in", 3), grid, {1: [[], [0]]})


panels = dense({1: [[0]]}, plain=True, gate=lambda g: g).replace(
    "gate<out_in>", "gate<panels of [8, 6]>"
)
nonlinear = mixture({3: [[], [0]]}, epilogue_extras=("uniform",))
two_grids = dense({1: [[0]], 2: [[0]]}).replace("sharding @grid", "sharding @other", 1)
for program, message in [
    (dense({0: [[0]]}), "cannot split its tokens: 5 do not divide evenly among 2 processes"),
    (dense({1: [[0, 1]]}, (2, 2)), "its hidden units: 6 do not divide evenly among 4"),
    (dense({1: [[0]]}, (4,), packing="interleaved"), "its hidden units: 6 do not divide"),
    (dense({3: [[0]]}), "its output units: 7 do not divide"),
    (mixture({3: [[0]]}), "its experts: 3 do not divide"),
    (mixture({1: [[], [0]]}), "its choices: 3 do not divide"),
    (dense({1: [[0]]}, packing="gate_first"), "gate is the first_half of its operand"),
    (dense({2: [[], [0]]}, packing="gate_last"), "gate is the second_half of its operand"),
    (panels.replace("6x8xf32", "2x8x3x1xf32"), "gate is in panels"),
    (quantized("q4_k", 256 * 3), "get 384, but gate is quantized in groups of 256"),
    (quantized("q4_0", 6), "get 3, but gate is quantized in groups of 2"),
    (quantized("q4_0", 64, ("?",)), "gate is quantized, so the grid needs a static size"),
    (mixture({3: [[], [0]]}, format=FORMATS["q8_0"]), "get 48, but down is quantized in groups"),
    (mixture({3: [[0]]}, ("?",)), "the size of the grid, must be static"),
    (mixture({3: [[0]]}).replace("tensor<3x", "tensor<?x"), "their number in down"),
    (nonlinear.replace("addf %s0, %e0", "maximumf %s0, %e0"), "may only scale and shift"),
    (nonlinear.replace("addf %s0, %e0", "mulf %s0, %s0"), "note: this needs the whole sum"),
    (nonlinear.replace("addf %s0, %e0", "divf %e0, %s0"), "may only scale and shift"),
    (dense({1: "[[0]] sharded_dims_offsets = [0, 2, 6]"}), "no halo_sizes or sharded_dims_offsets"),
    (dense({1: "[[0]] halo_sizes = [1, 1]"}), "no halo_sizes or sharded_dims_offsets"),
    (dense({1: [[1]]}), "an axis on which @grid has no processes"),
    (dense({1: [[0]]}, (0,)), "an axis on which @grid has no processes"),
    (dense({1: [[], [], [0]]}), "has split_axes for more dimensions than"),
    ("shard.grid @other(shape = 3)\n" + two_grids, "on two grids, @grid and @other"),
    # Upstream would slice the value along one of two axes, and cannot swap one for the other.
    (dense({1: [[0, 1]], 2: [[]]}, (2, 3)), "operand #2 was not brought into the sharding"),
    (dense({1: [[0]], 2: [[1]]}, (2, 2)), "operand #2 was not brought into the sharding"),
]:
    assert_refused(program, message, SPLIT)

# Partitioning checks what it is given, too.
annotated = optimize(dense({1: [[0]]}), PROPAGATE)
assert_refused(annotated.replace("shape = 2", "shape = 4"), "6 do not divide", PARTITION)
assert_refused(annotated.replace("[[], [0]]", "[[]]"), "operand #3 has a sharding that", PARTITION)

# The second layer would take the first one's share of the weight for its own.
LAYER = """
  %{y} = glu.gated_matmul %x : !t gate<in_out>(%w : !t) outs(%x : !t) hidden {{
  ^bb0(%g: f32):
    glu.yield %g : f32
  }} -> !t
  %axes{y} = shard.sharding @grid split_axes = [[], [{axis}]] : !shard.sharding
  %share{y} = shard.shard %{y} to %axes{y} : !t"""
assert_refused(
    f"""!t = tensor<4x4xf32>
    shard.grid @grid(shape = 2x2)
    func.func @main(%x: !t, %w: !t) -> (!t, !t) {{
      {LAYER.format(y="a", axis=0)} {LAYER.format(y="b", axis=1)}
      return %sharea, %shareb : !t, !t
    }}""",
    "operand #1 comes from a value with several shardings",
    SPLIT,
)

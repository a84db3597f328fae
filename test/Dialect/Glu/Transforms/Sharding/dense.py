"""The processes that share a dense block compute what one would."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

from dataclasses import replace

import numpy as np
from support.blocks import Block, typed, write
from support.grid import PROPAGATE, check_split
from support.quantized import FORMATS, draw, write_matmul
from support.runner import TOLERANCES

X, GATE, VALUE = range(3)
REDUCE = ["all_reduce"]
EXTRAS = ("uniform", "per_unit", "per_token", "per_element")
BLOCK = Block((6,), 8, 24, 10, lambda g, v: g.apply("glu.swish") * v)
FULL = replace(BLOCK, hidden_extras=EXTRAS, epilogue_extras=EXTRAS)


def check(block, grid, splits, collectives):
    program, arguments, (wanted,) = write(block, "glu")
    tolerance = TOLERANCES[block.result_type]
    return check_split(program, arguments, wanted, grid, splits, collectives, tolerance)


# Hidden units. One annotation is enough, and the epilogue runs once.
local = check(FULL, (3,), {GATE: [[0]]}, REDUCE)
assert "value<out_in>(%arg2 : tensor<8x8xf32>)" in local and "epilogue" not in local, local
check(replace(BLOCK, out_in=(False, True, False), **typed("bf16")), (2,), {3: [[0]]}, REDUCE)
check(replace(FULL, packing="interleaved_gate_odd"), (2, 2), {GATE: [[1, 0]]}, REDUCE)

# Tokens and output units need no collective, whatever the packing.
DOWN = 6
local = check(replace(FULL, packing="gate_last"), (2, 2), {X: [[0]], DOWN: [[1]]}, [])
assert "-> tensor<3x5xf32>" in local, local
check(replace(FULL, tokens=(2, 4), outputs=None), (2, 2), {X: [[], [1]], VALUE: [[0]]}, [])

# Each with the hidden units.
local = check(replace(FULL, tokens=(2, 3)), (2, 2), {X: [[0]], GATE: [[1]]}, REDUCE)
assert "grid_axes = [1] : tensor<1x3x10xf32>" in local, local
check(BLOCK, (2, 2), {3: [[1], [0]]}, REDUCE)

# The gate needs whole sums, and weights stay where they are: in both cases the input is gathered.
check(BLOCK, (2,), {X: [[], [0]], GATE: [[0]]}, ["all_gather", *REDUCE])
check(BLOCK, (2,), {X: [[0]], GATE: [[0]]}, ["all_gather", *REDUCE])

# A single matrix splits along its features, and its activation follows the all-reduce.
plain = replace(FULL, outputs=None, plain=True, gate=lambda g: g.apply("glu.gelu"))
check(plain, (2,), {X: [[], [0]]}, REDUCE)

# Factors are cut like their codes, unless a unit has just one.
random = np.random.default_rng(0)
for name, layout, features, split, collectives in [
    ("q4_k", "out_in", 512, [[1], [0]], REDUCE),
    ("channels", "in_out, odd", 40, [[0], [1]], REDUCE),
    ("q6_k", "out_in, second_half", 128, [[], [0, 1]], REDUCE),
]:
    weight, x = draw(random, FORMATS[name], 16, features), random.standard_normal((3, features))
    order, _, part = layout.partition(", ")
    units = {"": slice(None), "odd": slice(1, None, 2), "second_half": slice(8, None)}[part]
    arguments = [x, *(array for _, array in weight.operands(order))]
    wanted = x @ weight.matrix[units].T
    check_split(write_matmul(weight, layout, 3), arguments, wanted, (2, 2), {1: split}, collectives)

# Two layers, whose input is also the residual and the destination.
LAYER = """
  {y} = glu.ffn {x} : tensor<{t}x8xf32> gate<in_out>(%w : tensor<8x{f}xf32>)
      down<in_out>(%d : tensor<{f}x8xf32>) outs({x} : tensor<{t}x8xf32>) hidden {{
  ^bb0(%g: f32):
    %h = math.tanh %g : f32
    glu.yield %h : f32
  }} epilogue with({x} : tensor<{t}x8xf32> per_element) {{
  ^bb0(%sum: f32, %skip: f32):
    %r = arith.addf %sum, %skip : f32
    glu.yield %r : f32
  }} -> tensor<{t}x8xf32>"""


def layers(t, f):
    tokens = f"tensor<{t}x8xf32>"
    body = LAYER.format(x="%x", y="%y", t=t, f=f) + LAYER.format(x="%y", y="%z", t=t, f=f)
    weights = f"%w: tensor<8x{f}xf32>, %d: tensor<{f}x8xf32>"
    return f"func.func @main(%x: {tokens}, {weights}) -> {tokens} {{{body}\nreturn %z : {tokens} }}"


x, w, d = (random.standard_normal(shape) / 3 for shape in [(5, 8), (8, 7), (7, 8)])
y = x + np.tanh(x @ w) @ d
z = y + np.tanh(y @ w) @ d
resharding = ["all_slice", "all_gather", "all_slice"]
check_split(layers(5, 7), [x, w, d], z, (2,), {2: [[], [0]]}, resharding)
# Shares of a dynamic dimension may differ in size.
forward = PROPAGATE.replace("propagation", "propagation{traversal=forward-backward}")
splits = {X: [[0]], GATE: [[], [1]]}
check_split(layers("?", "?"), [x, w, d], z, (2, 2), splits, 2 * REDUCE, propagate=forward)

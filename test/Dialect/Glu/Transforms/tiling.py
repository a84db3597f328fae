"""Upstream's tiling cuts the ops along tokens and units, and the result stays the same."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s %t.mlir

import sys
from pathlib import Path

import numpy as np
from support import experts
from support.blocks import PACKINGS, Block, write
from support.quantized import FORMATS, draw, write_matmul
from support.runner import assert_refused, optimize, run

SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["glu.ffn", "glu.gated_matmul", "glu.moe"]}
        in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loops:2 = transform.structured.tile_using_for %op tile_sizes [4, 10]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}"""
EXTRAS = ("uniform", "per_unit", "per_token", "per_element")

script = Path(sys.argv[1])
script.write_text(SCRIPT)
preload = f"--transform-preload-library=transform-library-paths={script}"
for outputs, packing in [(23, None), *((None, packing) for packing in PACKINGS)]:
    block = Block((9,), 12, 33, outputs, lambda g, v: g.apply("glu.swish") * v, packing=packing)
    block.hidden_extras = block.epilogue_extras = EXTRAS
    program, arguments, (wanted,) = write(block, "glu")
    tiled = optimize(program, preload, "--transform-interpreter")
    assert tiled.count("scf.for") == 2, tiled
    np.testing.assert_allclose(run(tiled, arguments)[0], wanted, rtol=1e-4, atol=1e-5)

# Codes and factors are cut alike.
random = np.random.default_rng(0)
x = random.standard_normal((8, 64))
for name, order, part, units in [
    ("q4_k", "out_in", ", second_half", slice(20, None)),
    ("zero_points", "in_out", ", odd", slice(1, None, 2)),
]:
    weight = draw(random, FORMATS[name], 40, 64)
    tiled = optimize(write_matmul(weight, order + part, 8), preload, "--transform-interpreter")
    assert tiled.count("scf.for") == 2, tiled
    (got,) = run(tiled, [x, *(array for _, array in weight.operands(order))])
    np.testing.assert_allclose(got, x @ weight.matrix[units].T, rtol=1e-4, atol=1e-5)

uneven = write_matmul(draw(random, FORMATS["q8_0"], 25, 64), "out_in", 8)
assert_refused(uneven, "a quantized weight to a dynamic size", preload, "--transform-interpreter")

# A tile of a mixture has all the choices of its tokens, and its units of every expert.
mixture = experts.Mixture((9,), 5, 3, width=32, hidden=64, outputs=20, dynamic=False)
mixture.routing = "with_none"
every_extent = tuple(experts.EXTENTS)
for changes in [
    {"hidden_extras": every_extent, "epilogue_extras": every_extent, "packing": "gate_first"},
    {"outputs": 23, "dynamic": True},
    {"format": FORMATS["q4_1"], "orders": ("in_out",) * 3},
]:
    program, arguments, wanted = experts.write(mixture, **changes)
    tiled = optimize(program, preload, "--transform-interpreter")
    assert tiled.count("scf.for") == 2, tiled
    np.testing.assert_allclose(run(tiled, arguments)[0], wanted, rtol=1e-4, atol=1e-4)

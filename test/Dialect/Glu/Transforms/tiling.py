"""Upstream's tiling cuts the ops along tokens and units, and the result stays the same."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s %t.mlir

import sys
from pathlib import Path

import numpy as np
from support.blocks import PACKINGS, Block, write
from support.runner import optimize, run

SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["glu.ffn", "glu.gated_matmul"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loops:2 = transform.structured.tile_using_for %op tile_sizes [4, 10]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}"""
EXTRAS = ("uniform", "per_unit", "per_token", "per_element")

script = Path(sys.argv[1])
script.write_text(SCRIPT)
for outputs, packing in [(23, None), *((None, packing) for packing in PACKINGS)]:
    block = Block((9,), 12, 33, outputs, lambda g, v: g.apply("glu.swish") * v, packing=packing)
    block.hidden_extras = block.epilogue_extras = EXTRAS
    program, arguments, (wanted,) = write(block, "glu")
    preload = f"--transform-preload-library=transform-library-paths={script}"
    tiled = optimize(program, preload, "--transform-interpreter")
    assert tiled.count("scf.for") == 2, tiled
    np.testing.assert_allclose(run(tiled, arguments)[0], wanted, rtol=1e-4, atol=1e-5)

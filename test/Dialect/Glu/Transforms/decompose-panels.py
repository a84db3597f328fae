"""Decomposing an op on prepared quantized panels gives what the weight's matrix gives."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import re

import numpy as np
from support.dequantizing import assert_close
from support.quantized import FORMATS, draw, write_matmul
from support.runner import optimize, run

random = np.random.default_rng(0)
x = random.standard_normal((2, 100))
# One format for each arrangement of bit planes, and a table.
for name in ["zero_points", "q5_0", "q6_k", "channels", "mxfp4"]:
    weight = draw(random, FORMATS[name], 70, 100)
    arguments = [x, *(array for _, array in weight.operands("out_in"))]
    packed = optimize(write_matmul(weight, "out_in", tokens=2), "--glu-pack")
    assert "gate<panels" in packed, packed
    prepare, main = re.findall(r"^  func\.func.*?^  }", packed, re.MULTILINE | re.DOTALL)
    panels = run(prepare, arguments, results=len(arguments) - 1)
    decomposed = optimize(main, "--glu-decompose")
    assert "glu." not in decomposed, decomposed
    assert_close(decomposed, arguments + panels, x @ weight.matrix.T)

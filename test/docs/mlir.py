"""The commands of docs/mlir.md run, on the files that it shows."""

# RUN: %python %s %{build}
# REQUIRES: numpy
# Stock tools and the example project lack the sanitizers' runtime.
# UNSUPPORTED: sanitize

import math
import sys

from support.manual import assert_printed, follow

output = follow("mlir.md", sys.argv[1], "tools", "plugin", "development")
assert output.count("check passed") == 2, output
assert_printed(output, "linalg.contract", "glu.ffn", "#glu.schedule<up_to 4")
assert math.isclose(float(output.split()[-1]), 4 / (1 + math.exp(-2)), rel_tol=1e-5), output

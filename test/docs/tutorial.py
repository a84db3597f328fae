"""The commands of the tutorial run, on the files that it shows."""

# RUN: %python %s %{build}
# REQUIRES: numpy

import sys

from support.manual import assert_printed, follow

output = follow("tutorial.md", sys.argv[1], "tools")
assert output.count("check passed") == 2, output
assert_printed(output, "glu.ffn", "glu.swish", "#glu.schedule", "y[0] = 2.000")

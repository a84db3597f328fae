"""The commands of docs/c.md run, on the files that it shows."""

# RUN: %python %s %{build}
# REQUIRES: numpy

import math
import sys

from support.manual import assert_printed, follow

# Every input is 1, and every weight is 1/256.
projected = 576 / 256
wanted = 1536 / 256 * projected**2 / (1 + math.exp(-projected))
assert_printed(follow("c.md", sys.argv[1], "tools"), f"8 rows, y[0] = {wanted:.2f}")

"""Text and bytecode of earlier releases open, and bytecode of a later one is refused."""

# REQUIRES: numpy
# RUN: %python %s %t.mlirbc %{source}/docs/ops.md

import re
import sys
from pathlib import Path

from support.runner import call, succeed

# Add files; never write these again.
INPUTS = Path(__file__).parent / "Inputs"
format_1 = (INPUTS / "format-1.mlir").read_text()
for name in ["format-1.mlir", "format-1.mlirbc"]:
    assert succeed("glu-opt", INPUTS / name).strip() == format_1.strip(), name

# These have no segment of operands for the factors of quantized weights.
dense = succeed("glu-opt", INPUTS / "dense.mlir")
for name in ["dense.mlirbc", "dense-unversioned.mlirbc"]:
    assert succeed("glu-opt", INPUTS / name) == dense, name

# A new op, or a new case of an enum, needs a frozen file too. The default part is never printed.
reference = Path(sys.argv[2]).read_text()
ops = re.findall(r"^### `(glu\.\w+)`", reference, re.MULTILINE)
cases = re.findall(r"^\| \w+ \| `\d+` \| (\w+) \|$", reference, re.MULTILINE)
assert {*ops, *cases} - set(re.findall(r"[\w.]+", format_1)) == {"whole"}

# A section of kind 7 holds a dialect's version. Its length and the number are varints.
file = Path(sys.argv[1])
succeed("glu-opt", "--emit-bytecode", "-o", file, stdin="%0 = glu.thread_count")
version_1, version_2 = bytes([7, 3, 3]), bytes([7, 3, 5])
assert file.read_bytes().count(version_1) == 1
file.write_bytes(file.read_bytes().replace(version_1, version_2))
done = call("glu-opt", file)
assert done.returncode == 1 and "has version 2 of the glu dialect" in done.stderr, done

"""Bytecode of earlier releases opens, and that of a later one is refused."""

# REQUIRES: numpy
# RUN: %python %s %t.mlirbc

import sys
from pathlib import Path

from support.runner import call, succeed

# Each file is frozen.mlir as one release wrote it. Add files; never write these again.
INPUTS = Path(__file__).parent / "Inputs"
text = succeed("glu-opt", INPUTS / "frozen.mlir")
for name in ["unversioned", "version-1"]:
    assert succeed("glu-opt", INPUTS / f"{name}.mlirbc") == text, name

# A section of kind 7 holds a dialect's version. Its length and the number are varints.
file = Path(sys.argv[1])
succeed("glu-opt", "--emit-bytecode", "-o", file, stdin="%0 = glu.thread_count")
version_1, version_2 = bytes([7, 3, 3]), bytes([7, 3, 5])
assert file.read_bytes().count(version_1) == 1
file.write_bytes(file.read_bytes().replace(version_1, version_2))
done = call("glu-opt", file)
assert done.returncode == 1 and "has version 2 of the glu dialect" in done.stderr, done

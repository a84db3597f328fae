"""The examples of docs/python.md run one after the other, and print what they say."""

# REQUIRES: glu_mlir, torch, jax
# RUN: %python %s

import re
import subprocess
import sys

from support.manual import DOCS

code = "".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL))
promised = re.findall(r"print\(.*  # (.*)", code)
printed = subprocess.check_output([sys.executable, "-c", code], cwd=DOCS.parent, text=True)
assert promised and printed.splitlines() == promised, printed

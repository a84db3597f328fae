"""The commands of the tutorial run, on the files that it shows."""

# REQUIRES: numpy, clang
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %{source}

import re
import subprocess
import sys
from pathlib import Path

source = Path(sys.argv[1])
for folder in ["docs", "include"]:
    Path(folder).symlink_to(source / folder)

text = (source / "docs/tutorial.md").read_text()
for name, contents in re.findall(r"`([\w.]+)`:\n\n```(?:mlir|c)\n(.*?)```", text, re.DOTALL):
    Path(name).write_text(contents)
commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
output = subprocess.check_output(["bash", "-euo", "pipefail", "-c", commands], text=True)

assert output.count("check passed") == 2, output
for expected in ["glu.ffn", "glu.swish", "#glu.schedule", "y[0] = 2.000"]:
    assert expected in output, f"{expected} is missing from:\n{output}"

"""Without inputs, a mixture gets a routing, and its roofline counts the experts that it touches."""

# REQUIRES: numpy, ml_dtypes
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

import json
from pathlib import Path

import numpy as np
from support.experts import Mixture, write
from support.runner import call, optimize, run, succeed

# A program that also returns its indices.
program, *_ = write(Mixture((1,), 6, 1, 24, 40, 24), epilogue_extras=("per_choice",))
result = "tensor<?x24xf32>"
program = program.replace(f"-> {result} {{", f"-> ({result}, tensor<?x?xi64>) {{")
program = program.replace(f"return %y : {result}", f"return %y, %a1 : {result}, tensor<?x?xi64>")


def draw_routing(seed):
    flags = ["--check", f"--seed={seed}", "--output=/dev/null", "--output=experts.npy"]
    succeed("glu-run", "-", *flags, stdin=program)
    return np.load("experts.npy")


experts = draw_routing(0)
assert experts.shape == (32, 2) and set(experts.flat) == set(range(6)), experts
assert (experts[:, 0] != experts[:, 1]).all(), experts
assert (experts != draw_routing(1)).any()

# An expert has 1.5 MiB, and a run reads 2 of the 64.
program, *_ = write(Mixture((1,), 2, 2, 256, 512, 256, dynamic=False))
program = program.replace("tensor<2x", "tensor<64x")
for text in [program, optimize(program, "--glu-decompose")]:
    succeed("glu-run", "-", "--threads=1", "--check", "--benchmark=report.json", stdin=text)
    report = json.loads(Path("report.json").read_text())
    assert report["experts_touched"] == 2 and "roofline_ms" in report, report

program, arguments, want = write(Mixture((2,), 4, 2, 24, 40, 24, dynamic=False))
done = call("glu-run", "-", "--tune", "--threads=1", stdin=program)
assert done.returncode == 0 and "tuning glu.moe" in done.stderr, done.stderr
assert "#glu.schedule<" in done.stdout
np.testing.assert_allclose(run(done.stdout, arguments)[0], want, atol=1e-5)

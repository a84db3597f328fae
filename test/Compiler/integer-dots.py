"""Each instruction set's integer dot product is exact, at the largest bytes too."""

# REQUIRES: numpy, ml_dtypes, aarch64-emulation, x86-emulation
# RUN: %python %s %t

import sys
from pathlib import Path

import numpy as np
from support.c_host import AARCH64_FLAGS, assert_refused, assert_right, call, link
from support.quantized import FORMATS, draw

DEVICE_ERROR = 4
HOST = sys.argv[1]
ARM = [*AARCH64_FLAGS, "-static"]
TARGETS = [
    ("x86-64-v3", [], ["qemu-x86_64", "-cpu", "Haswell"]),
    ("neoverse-n1", ARM, ["qemu-aarch64"]),
]
if "avx512bw" in Path("/proc/cpuinfo").read_text():
    TARGETS.insert(0, ("x86-64-v4", [], []))

rng = np.random.default_rng(0)
# Rounding to int8 leaves these as they are.
x = rng.integers(-127, 128, (3, 256)).astype(np.float32)
x[:, ::16], x[0] = 127, -127

for name in ["channels", "q6_k", "mxfp4"]:
    weight = draw(rng, FORMATS[name], 24, 256, saturated_units=2)
    types, arrays = zip(*weight.operands("out_in"), strict=True)
    operands = [f"%w{i}: {type}" for i, type in enumerate(types)]
    program = f"""
    func.func @main(%x: tensor<3x256xf32>, {", ".join(operands)}) -> tensor<3x24xf32> {{
      %init = tensor.empty() : tensor<3x24xf32>
      %y = glu.gated_matmul %x : tensor<3x256xf32> gate<out_in as {weight.format}>({", ".join(operands)})
          outs(%init : tensor<3x24xf32>) hidden {{
      ^bb0(%g: f32):
        glu.yield %g : f32
      }} -> tensor<3x24xf32>
      return %y : tensor<3x24xf32>
    }}"""  # noqa: E501
    for target, clang_flags, emulator in TARGETS:
        link(program, HOST, f"--target={target}", "--activations=int8", clang_flags=clang_flags)
        assert_right(call([*emulator, HOST], [x, *arrays], "f32"), x @ weight.matrix.T, "f32")

done = call(["qemu-aarch64", "-cpu", "cortex-a53", HOST], [x, *arrays], "f32")
assert_refused(done, DEVICE_ERROR, "this CPU lacks dotprod, which code for neoverse-n1 needs")

"""Ordinary .npy and safetensors files reach a function as NumPy would convert them."""

# REQUIRES: numpy, ml_dtypes, safetensors
# RUN: rm -rf %t && mkdir %t && %python %s %t

import sys
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from safetensors.numpy import save_file
from support.runner import identity, run, succeed

folder = Path(sys.argv[1])
rng = np.random.default_rng(0)
cube = rng.standard_normal((2, 3, 5))
every_half = np.arange(65536, dtype=np.uint16)
# Every rounding tie of f16 and bf16 among them, and their neighbours; none overflows.
ties = (np.arange(0x477FE, dtype=np.uint32)[:, None] << 12) + np.uint32([0, 1, 0xFFF])
ties = ties.view(np.float32).ravel() * np.float32(-1)

# The argument's type, what the file holds, and what must come back.
with np.errstate(invalid="ignore"):
    CASES = [
        ("tensor<2x?x5xf32>", cube, cube.astype("f4")),
        ("tensor<2x3x5xf64>", np.asfortranarray(cube), cube),
        ("tensor<2x3x5xf64>", cube.astype(">f8"), cube),
        ("tensor<2x3x5xf16>", np.asfortranarray(cube.astype(">f2")), cube.astype("f2")),
        ("tensor<?xf32>", every_half.view("f2"), every_half.view("f2").astype("f4")),
        ("tensor<?xbf16>", every_half.view(bfloat16), every_half.view(bfloat16).astype("f4")),
        ("tensor<?xf16>", ties, ties.astype("f2")),
        ("tensor<?xbf16>", ties, ties.astype(bfloat16).astype("f4")),
        # Rounded once: by way of f32 this would be a tie, and give 1.
        ("tensor<bf16>", np.array(1 + 2**-8 + 2**-40), np.float32(1 + 2**-7)),
        (
            "tensor<3xf16>",
            np.array([np.inf, -np.inf, np.nan]),
            np.float16([np.inf, -np.inf, np.nan]),
        ),
        ("tensor<2xi64>", np.array([-(2**63), 2**63 - 1], ">i8"), np.int64([-(2**63), 2**63 - 1])),
        ("tensor<2xi32>", np.int64([-7, 7]), np.int32([-7, 7])),
        ("tensor<2xi8>", np.uint8([1, 255]), np.int8([1, -1])),
        ("tensor<2xi16>", np.float32([-3, 3]), np.int16([-3, 3])),
        ("tensor<2xf32>", np.int8([-3, 3]), np.float32([-3, 3])),
        ("tensor<2xi1>", np.array([True, False]), np.array([True, False])),
        ("tensor<?x4xf32>", np.zeros((0, 4)), np.zeros((0, 4), "f4")),
        ("f32", np.array(2.5), np.float32(2.5)),
        ("index", np.array(9), np.int64(9)),
    ]
types, given, wanted = zip(*CASES, strict=True)
results = run(identity(*types), given, results=len(CASES))
for type, got, want in zip(types, results, wanted, strict=True):
    np.testing.assert_array_equal(got, np.asarray(want), type, strict=True)

# Weights by name, by position and from two shards; an input file in version 3 of the format.
save_file({"mlp.up": cube.astype(bfloat16), "unused": np.zeros(2, "c8")}, folder / "1.safetensors")
save_file({"mlp.arg2": np.int32([4, 5])}, folder / "2.safetensors", metadata={"a": '"' + "[" * 99})
with (folder / "x.npy").open("wb") as file:
    np.lib.format.write_array(file, np.float32([1, 2]), version=(3, 0))
program = identity("tensor<2x3x5xf32>", "tensor<2xf32>", "tensor<2xi64>")
succeed(
    "glu-run",
    "-",
    *(f"--weights={folder / name}" for name in ["1.safetensors", "2.safetensors"]),
    "--weights-prefix=mlp.",
    f"--input={folder / 'x.npy'}",
    *(f"--output={folder / name}.npy" for name in "abc"),
    stdin=program.replace("xf32>", 'xf32> {glu.name = "up"}', 1),
)
for name, want in zip("abc", [cube.astype(bfloat16).astype("f4"), [1, 2], [4, 5]], strict=True):
    np.testing.assert_array_equal(np.load(folder / f"{name}.npy"), want)

"""The stand-in gives exact products with kernels that another compiler generated."""

# REQUIRES: ml_dtypes, triton
# RUN: %{stand-in} %python %s

import re

from triton_kernels import Matmul, with_multicast, with_pointers, with_tma

K_MAJOR_B, N_MAJOR_B = r"wgmma\.mma_async.*, 0, 0;", r"wgmma\.mma_async.*, 0, 1;"

# Each case names the instructions that it is here for.
for matmul, patterns in [
    (Matmul(with_pointers, 80, (64, 64, 32)), [r"cp\.async\.cg", r"x4\.trans", r"k16.*\.bf16"]),
    (Matmul(with_pointers, 80, (128, 128, 64), "fp16", k_major=True), [r"x4\.shared", r"\.f16"]),
    (Matmul(with_pointers, 80, (16, 32, 16)), [r"x2\.trans", r"cp\.async\.ca"]),
    (Matmul(with_pointers, 90, (64, 64, 64)), [r"cp\.async\.cg", N_MAJOR_B]),
    (Matmul(with_tma, 90, (128, 256, 64), warps=8), ["m64n256k16", N_MAJOR_B]),
    (Matmul(with_tma, 90, (128, 256, 64), k_major=True, warps=8), ["m64n256k16", K_MAJOR_B]),
    (Matmul(with_tma, 90, (64, 128, 128), "fp16", k_major=True), [r"k16\.f32\.f16", K_MAJOR_B]),
    # Rows of 64 and 32 bytes take the narrower swizzles.
    (Matmul(with_tma, 90, (64, 32, 32)), [N_MAJOR_B]),
    (Matmul(with_tma, 90, (64, 16, 16)), [N_MAJOR_B]),
    (Matmul(with_tma, 90, (128, 256, 64), blocks=2), ["%cluster_ctarank"]),
    (Matmul(with_multicast, 90, (128, 128, 64), blocks=2), ["multicast::cluster"]),
]:
    print(matmul.function.__name__, matmul.chip, matmul.tile, flush=True)
    for pattern in patterns:
        assert re.search(pattern, matmul.ptx), pattern
    matmul.check()

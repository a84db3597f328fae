"""Random mixtures of experts give what NumPy gives in float64, however they are compiled.

For a longer run, with build/bin on PATH and test/ on PYTHONPATH: experts.py --count=1000
"""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s --count=30

import os
import platform
import random
from dataclasses import replace

import numpy as np
from support.blocks import PACKINGS
from support.experts import EXTENTS, ROUTINGS, Mixture, write
from support.quantized import FORMATS, round_to_int8
from support.runner import TOLERANCES, optimize, run
from support.seeds import try_seeds

TARGETS = ["native", "native", "x86-64-v3"] if platform.machine() == "x86_64" else ["native"]
TOKENS = [0, 1, 1, 2, 3, 5, 9, 20, 70, 300]
SIZES = [2, 6, 16, 30, 32, 48, 64, 100, 128, 290]


def draw_mixture(rng, seed, gpu):
    tokens = (*rng.choice([(), (), (), (2,)]), rng.choice(TOKENS))
    sizes = rng.choices(SIZES, k=3)
    # TMA needs rows that are multiples of 16 bytes.
    if gpu and rng.random() < 0.5:
        sizes = [-(-size // 8) * 8 for size in sizes]
    mixture = Mixture(tokens, rng.choice([1, 2, 5, 16]), rng.choice([1, 2, 2, 4]), *sizes)
    mixture.seed = seed
    mixture.type = rng.choice(["f32", "bf16", "bf16", "f16"])
    mixture.index_type = rng.choice(["i32", "i64"])
    mixture.routing_type = rng.choice(["f32", mixture.type])
    mixture.routing = rng.choice(ROUTINGS)
    mixture.dynamic = rng.random() < 0.6
    mixture.orders = tuple(rng.choices(["out_in", "in_out"], k=3))
    mixture.plain = rng.random() < 0.1
    if not mixture.plain and rng.random() < 0.5:
        mixture.packing = rng.choice(list(PACKINGS))
    if rng.random() < 0.35:
        format = rng.choice(list(FORMATS.values()))
        mixture.format = replace(format, result=mixture.type) if gpu else format
    extents = [*EXTENTS, "per_expert_unit"]
    mixture.hidden_extras = tuple(rng.choices(extents, k=rng.choice([0, 1, 2])))
    mixture.epilogue_extras = tuple(rng.choices(extents, k=rng.choice([0, 1, 2])))
    return mixture


def check(seed, gpu):
    os.environ["GLU_STAND_IN_SEED"] = str(seed)
    rng = random.Random(seed)
    mixture = draw_mixture(rng, seed, gpu)
    text, arguments, want = write(mixture)
    scale = max(np.linalg.norm(want), want.size**0.5 / 4)
    allowed = TOLERANCES[mixture.type] / 2 * scale
    flags = [
        f"--target={rng.choice(['sm_80', 'sm_90a'] if gpu else TARGETS)}",
        f"--prepare={rng.choice(['true', 'false'])}",
    ]

    def assert_right(text, allowed, *more_flags):
        (got,) = run(text, arguments, *flags, *more_flags)
        error = np.linalg.norm(got.astype(float) - want)
        assert error <= allowed, f"{more_flags}: the error is {error:.2g}, not {allowed:.2g}"
        return got.tobytes()

    try:
        threads = f"--threads={rng.choice([2, 3, 16, 64])}"
        bits = assert_right(optimize(text), allowed, threads)
        if gpu:
            return True
        if rng.random() < 0.25:
            assert bits == assert_right(text, allowed, "--threads=1"), "threads changed the bits"
        if mixture.format:
            theirs = np.linalg.norm(write(mixture, round_to_int8)[2] - want)
            # Few elements may round luckily for the peers.
            luck = 1.25 * theirs + 0.01 * scale / min(mixture.outputs, mixture.hidden) ** 0.5
            assert_right(text, allowed + luck, threads, "--activations=int8")
        if rng.random() < 0.3:
            decomposed = optimize(text, "--glu-decompose")
            assert "glu." not in decomposed, "a glu op was not decomposed"
            assert_right(decomposed, allowed)
    except AssertionError as fault:
        print(f"--first={seed} --count=1 fails: {' '.join(flags)}\n{mixture}\n{fault}\n")
        return False
    return True


try_seeds(__doc__, check)

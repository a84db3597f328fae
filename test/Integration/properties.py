"""Random blocks and near misses give what NumPy gives in float64, however they are compiled.

For a longer run, with build/bin on PATH and test/ on PYTHONPATH: properties.py --count=1000
"""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s --count=150

import os
import platform
import random
from dataclasses import dataclass

import numpy as np
from support.blocks import ACTIVATIONS, NEAR_MISSES, NEARLY_NAMED, PACKINGS, Block, clamp, write
from support.runner import TOLERANCES, optimize, run
from support.seeds import try_seeds

TARGETS = ["native", "x86-64-v3"] if platform.machine() == "x86_64" else ["native"]
EXTENTS = ["uniform", "per_unit", "per_unit", "per_token", "per_element"]
TOKENS = [0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 17, 31, 33, 65, 130, 300, 1100]
SIZES = [1, 2, 3, 7, 12, 16, 17, 31, 32, 33, 48, 63, 64, 65, 100, 129, 257, 530, 1100, 2300]
# Products in one projection: NumPy holds them all at once for a generic.
MAX_PRODUCTS = 6_000_000

FUNCTIONS = ACTIVATIONS | NEARLY_NAMED
FUNCTIONS |= {
    "elu": lambda g: (
        g.apply("arith.maximumf", 0.0) + g.apply("arith.minimumf", 0.0).apply("math.expm1")
    ),
    "isru": lambda g: g * (g * g + 1.0).apply("math.rsqrt"),
    "sine": lambda g: g.apply("math.sin"),
    "clamp": lambda g: clamp(g, -0.75, 1.5),
}
NAMED = {
    op: lambda g, op=op: g.apply(op)
    for op in ["glu.sigmoid", "glu.swish", "glu.gelu", "glu.gelu_tanh"]
}
JOINS = {
    "a*v": lambda a, v: a * v,
    "v*a": lambda a, v: v * a,
    "(v+1)*a": lambda a, v: (clamp(v, -1.0, 2.0) + 1.0) * a,
    "a*v-v": lambda a, v: a * v - v,
    "a*tanh(v)": lambda a, v: a * v.apply("math.tanh"),
}


@dataclass
class Gate:
    """Functions of the gate's sum, one after another, and how the value joins them."""

    functions: list[str]
    join: str

    def __call__(self, g, v=None):
        for function in self.functions:
            g = (FUNCTIONS | NAMED)[function](g)
        return g if v is None else JOINS[self.join](g, v)


def draw_shape(rng, gpu):
    while True:
        tokens = (rng.choice(TOKENS),)
        if rng.random() < 0.25:
            tokens = (rng.choice([1, 2, 3]), *tokens)
        width, hidden, outputs = (0 if rng.random() < 0.02 else rng.choice(SIZES) for _ in range(3))
        # TMA needs rows that are multiples of 16 bytes, and is used from 33 tokens.
        if gpu and rng.random() < 0.5:
            tokens = (*tokens[:-1], rng.choice([5, 33, 65, 130, 300, 600]))
            width, hidden, outputs = (-(-size // 8) * 8 for size in (width, hidden, outputs))
        # With equal sizes, an axis that is mistaken for another goes unnoticed by the verifier.
        if rng.random() < 0.15:
            width = hidden = outputs = tokens[-1]
        if max(np.prod(tokens), 1) * hidden * max(width, outputs) <= MAX_PRODUCTS:
            return tokens, width, hidden, None if rng.random() < 0.2 else outputs


def draw_block(rng, form, gpu):
    plain = rng.random() < 0.15
    functions = [*FUNCTIONS, *NAMED, *NAMED] if form == "glu" else list(FUNCTIONS)
    depth = rng.choice([1, 1, 2] if plain else [0, 1, 1, 1, 1, 2])
    gate = Gate(rng.sample(functions, depth), rng.choice(list(JOINS)))
    block = Block(*draw_shape(rng, gpu), gate, plain, seed=rng.getrandbits(32))
    block.dynamic = rng.random() < 0.6
    block.out_in = tuple(rng.random() < 0.5 for _ in range(3))
    # Upstream takes no slice of a tensor that is known to be empty.
    can_pack = form == "glu" or 0 not in (block.width, block.hidden, *block.tokens)
    if not plain and can_pack and rng.random() < 0.45:
        block.packing = rng.choice(list(PACKINGS))
        block.slice_product = rng.random() < 0.7

    usual = rng.choice(["f32", "f32", "bf16", "bf16", "f16"])
    block.activation_type, block.up_type, block.down_type, block.result_type = (
        usual if rng.random() < 0.8 else rng.choice(list(TOLERANCES)) for _ in range(4)
    )
    block.narrow_gate = depth < 2 and rng.random() < 0.5
    block.hidden_extras = tuple(rng.choices(EXTENTS, k=rng.choice([0, 0, 1, 1, 2])))
    block.epilogue_extras = tuple(rng.choices(EXTENTS, k=rng.choice([0, 0, 1, 2, 3])))
    if form == "linalg" and rng.random() < 0.35:
        block.near_miss = rng.choice(NEAR_MISSES)
    return block


def draw_flags(rng, gpu):
    if gpu:
        return [f"--target={rng.choice(['sm_80', 'sm_90a', 'sm_90a'])}"]
    return [
        f"--threads={rng.choice([1, 2, 3, 16, 64])}",
        f"--target={rng.choice(TARGETS)}",
        f"--prepare={rng.choice(['true', 'false'])}",
    ]


def assert_gives(program, arguments, wanted, flags, tolerance):
    results = run(program, arguments, *flags, results=len(wanted))
    for got, want in zip(results, wanted, strict=True):
        # Terms are near 1 in size, so a smaller result is a cancellation.
        scale = np.abs(want).max(initial=1)
        np.testing.assert_allclose(got.astype(float), want, 0, tolerance * scale, strict=True)


def must_fuse(block):
    """Axes of size 0 or 1 leave more than one reading of a contraction."""
    sizes = [block.width, block.hidden, block.outputs, *block.tokens]
    return not block.near_miss and block.outputs is not None and min(sizes) > 1


def check(seed, show, gpu):
    os.environ["GLU_STAND_IN_SEED"] = str(seed)
    rng = random.Random(seed)
    form = rng.choice(["linalg", "glu"])
    block, flags = draw_block(rng, form, gpu), draw_flags(rng, gpu)
    program, arguments, wanted = write(block, form)
    tolerance = max(TOLERANCES[block.activation_type], TOLERANCES[block.result_type])
    if show:
        print(program)
    try:
        assert_gives(program, arguments, wanted, flags, tolerance)
        fused = optimize(program, "--glu-fuse")
        assert optimize(fused, "--glu-fuse") == fused, "fusing twice changed the program"
        assert "glu.ffn" in fused or not must_fuse(block), "the block was not fused"
        if rng.random() < 0.25:
            decomposed = optimize(fused, "--glu-decompose")
            assert "glu." not in decomposed, "a glu op was not decomposed"
            assert_gives(decomposed, arguments, wanted, draw_flags(rng, gpu), tolerance)
    except AssertionError as fault:
        print(f"--first={seed} --count=1 fails: {form} {' '.join(flags)}\n{block}\n{fault}\n")
        return False
    return True


try_seeds(__doc__, check, show="print each program")

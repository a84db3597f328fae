"""What --glu-decompose makes of a glu.moe fuses again, and gives the same result.

For a longer run, with build/bin on PATH and test/ on PYTHONPATH: experts.py 500
"""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s 12

import random
import sys

from support.blocks import PACKINGS
from support.experts import EXTENTS, Mixture, Writer, write
from support.quantized import FORMATS
from support.routing import assert_mixture, assert_results, fuse
from support.runner import TOLERANCES, optimize


class StaticChoices(Writer):
    def argument(self, array, element, unknown=0):
        return super().argument(array, element, min(unknown, len(self.mixture.tokens)))


def draw_mixture(seed):
    rng = random.Random(seed)
    tokens = rng.choice([(), (1,), (5,), (5,), (2, 3)])
    sizes = rng.choices([32, 64], k=3)
    mixture = Mixture(tokens, rng.choice([2, 5]), rng.choice([1, 2, 3]), *sizes, seed=seed)
    mixture.type = rng.choice(["f32", "f32", "bf16"])
    mixture.index_type = rng.choice(["i32", "i64"])
    mixture.routing_type = rng.choice(["f32", mixture.type])
    mixture.routing = "with_none"
    mixture.dynamic = rng.random() < 0.5
    mixture.orders = tuple(rng.choices(["out_in", "in_out"], k=3))
    mixture.plain = rng.random() < 0.15
    mixture.packing = None if mixture.plain else rng.choice([None, *PACKINGS])
    mixture.format = rng.choice(list(FORMATS.values())) if rng.random() < 0.3 else None
    mixture.hidden_extras = tuple(rng.sample(EXTENTS, rng.randrange(3)))
    mixture.epilogue_extras = tuple(rng.sample(EXTENTS, rng.randrange(3)))
    return mixture


for seed in range(int(sys.argv[1])):
    mixture = draw_mixture(seed)
    print(mixture, flush=True)
    text, arguments, want = StaticChoices(mixture).write(lambda x: x)
    expected = [" as <"] if mixture.format else []
    if "per_expert_unit" in text:
        expected.append("per_expert_unit")
    fused = assert_mixture(optimize(text, "--glu-decompose"), mixture.choices, *expected)
    assert_results(fused, arguments, want, tolerance=TOLERANCES[mixture.type])

# These sizes keep the gathers.
small = Mixture((5,), 3, 2, 8, 8, 8, dynamic=False)
for changes, stack, reason in [
    ({"dynamic": True}, "<3x", "the number of choices is dynamic"),
    ({}, "<?x", "the number of experts is dynamic"),
    ({"experts": 1}, "<3x", "there is just one expert"),
    ({"choices": 0}, "<3x", ""),
]:
    text, arguments, want = write(small, **changes)
    fused, remarks = fuse(optimize(text.replace("<3x", stack), "--glu-decompose"))
    assert "glu.moe" not in fused and reason in remarks, remarks
    assert_results(fused, arguments, want)

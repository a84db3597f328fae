# The GPU benchmark's reference, and its verdicts on made-up times.

# REQUIRES: numpy, torch
# RUN: env PYTHONPATH=%{source}/tools/glu-bench %python %s

import numpy as np
import torch
from glu_bench.gates import OTHER_GATES, SWIGLU
from glu_bench.gpu.manifest import Cell
from glu_bench.gpu.results import Error, Rates, Record, Results, peers_of
from glu_bench.gpu.targets import TARGETS
from glu_bench.pytorch import TorchFfn
from glu_bench.suite import SHAPES, Block

# Every form of the block in PyTorch is the function that the gate's name stands for.
random = np.random.default_rng(0)
x, gate, value, down = (random.normal(size=s) for s in [(3, 4), (6, 4), (6, 4), (4, 6)])
for variant in SWIGLU, *OTHER_GATES:
    expected = (variant.reference(x @ gate.T) * (x @ value.T)) @ down.T
    for orientation in "out_in", "in_out":
        ffn = TorchFfn(variant.name, orientation)
        weights = [torch.tensor(w if orientation == "out_in" else w.T) for w in (gate, value, down)]
        np.testing.assert_allclose(ffn.separate(torch.tensor(x), *weights), expected)
        np.testing.assert_allclose(ffn.packed(torch.tensor(x), *ffn.pack(*weights)), expected)

assert Record({"a": [Error(1, 2.0, 1.0)], "b": [Error(1, 2.1, 1.0)]}).problems().keys() == {"b"}

results = Results("", "", "")
suite = []
for shape, tokens, score, share in [
    (SHAPES[0], 1, 2.0, 0.3),
    (SHAPES[-1], 32, 0.98, 0.92),
    (SHAPES[-1], 128, 1.1, 0.5),
    (SHAPES[-1], 2048, 1.04, 0.1),
]:
    cell = Cell("bf16", Block(*shape, "bf16"), "SwiGLU", "out_in", tokens)
    turns = {peer: [score + rank] for rank, peer in enumerate(peers_of(cell))}
    turns["default"] = [0.5, 1, 9]
    rates = Rates(1e3 * cell.block.weight_bytes / share, 1e30)
    results.records[str(cell)] = Record(turns_ms=turns, rates=rates)
    suite.append(cell)


def verdicts():
    return [target.judge(suite, results, lambda cell: "default") for target in TARGETS]


assert verdicts() == ["met: 92%", "met: 1.40x", "missed: 1.04x", "missed: 0.98x"], verdicts()

del results[suite[1]].turns_ms["compile"]
assert verdicts()[3] == "open; in 3 of 4 cells, met: 1.04x", verdicts()

results[suite[3]].failures["default"] = "wrong"
assert verdicts()[2:] == ["missed: a kernel failed"] * 2, verdicts()

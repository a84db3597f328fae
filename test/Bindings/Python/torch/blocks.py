"""Which modules fuse_ takes, and the reason that it gives for each of the others."""

# REQUIRES: glu_mlir, torch_mlir
# RUN: %python %s

import subprocess
from unittest import mock

import torch
from glu_mlir.torch import _kernel, _program, fuse_
from glu_mlir.torch._search import Search
from support.fused import (
    HIDDEN,
    WIDTH,
    SwiGLU,
    assert_close,
    check,
    fuse_beside_copy,
    raises,
    run_tests,
    tokens,
)
from torch import nn
from torch.nn.functional import gelu, silu


def block(forward):
    """A module with the weights of SwiGLU and another forward."""
    return type("Block", (SwiGLU,), {"forward": forward})()


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.both = nn.Linear(WIDTH, 2 * HIDDEN)

    def forward(self, x):
        batch, length, _ = x.shape
        both = self.both(x).view(batch, length, 2, -1)
        return gelu(both[:, :, 1], approximate="tanh") * both[:, :, 0]


def test_the_module_with_the_whole_block_is_taken():
    layer = nn.Sequential(nn.LayerNorm(WIDTH), nn.Sequential(Gate(), nn.Linear(HIDDEN, WIDTH)))
    model = nn.Sequential(layer, Gate(), nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, 3))
    x = tokens()
    expected = model(x)
    report = fuse_(model)
    assert report.kernels == {
        "0.1": "GeGLU (tanh) ?x40 -> 52 -> 40",
        "1": "GeGLU (tanh) ?x40 -> 52",
    }, report
    # torch-mlir's own constant in the GELU would be off by 1e-4.
    assert_close(model(x), expected, 3e-6)
    with raises("not enough values to unpack"):
        model(tokens(4))
    assert fuse_(model, linears=True).fused == ["0.1", "1", "3"]


def test_norm_inside():
    def forward(self, x):
        hidden = self.gate(x).relu().square() * self.value(x)
        return self.down(hidden * hidden.square().mean(-1, keepdim=True).rsqrt())

    check(*fuse_beside_copy(block(forward), freeze=True), tokens(), fused=True)


def test_channels_first():
    model = nn.Sequential(nn.Conv1d(WIDTH, 2 * HIDDEN, 1), nn.GLU(1), nn.Conv1d(HIDDEN, WIDTH, 1))
    check(*fuse_beside_copy(model), tokens().mT, fused=True)


def test_each_rank_keeps_its_meaning():
    def forward(self, x):
        return self.down(silu(self.gate(x)) * self.value(x)) + x.mean(1, keepdim=True)

    model, reference = fuse_beside_copy(block(forward))
    for x in [tokens(), tokens(5)]:
        check(model, reference, x, fused=True)


def test_clamp_passes_nan():
    def forward(self, x):
        return self.gate(x).clamp(max=0.5).sigmoid() * self.value(x).clamp(-0.5, 0.5)

    model = block(forward)
    model.gate.weight[1, 0] = model.value.weight[2, 0] = torch.nan
    check(*fuse_beside_copy(model), tokens(), fused=True)


def test_one_export_for_equal_layers():
    model = nn.Sequential(*(SwiGLU() for _ in range(32))).train()
    for number, layer in enumerate(model):
        layer.number, layer.scales = number, [1.0 if number else 2.0]
    random_state = torch.get_rng_state()
    with mock.patch.object(_program, "export", wraps=_program.export) as export:
        report = fuse_(model)
    assert export.call_count == 2 and len(report.fused) == 32
    assert str(report) == "Fused 32 modules\n  * (32): SwiGLU ?x40 -> 52 -> 40\nSkipped 0 modules"
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(part.training for part in model.modules())


def test_reasons():
    def gated(self, x):
        return self.down(silu(self.gate(x)) * self.value(x))

    def storing(self, x):
        self.scales.append(x)
        self.last = x
        return gated(self, x)

    hooked, replaced, stray = SwiGLU(), SwiGLU(), torch.ones(WIDTH)
    hooked.gate.register_forward_hook(lambda *_: 1 / 0)
    replaced.forward = replaced.forward
    depthwise = nn.Conv1d(HIDDEN, HIDDEN, 3, padding=1, groups=HIDDEN)
    cases = {
        "has no gate": block(lambda self, x: self.down(silu(self.gate(x)))),
        "read different inputs": block(lambda self, x: silu(self.gate(x)) * self.value(x + 1)),
        "takes 2 arguments": block(lambda self, x, y: gated(self, x) + y),
        "returns a tuple": block(lambda self, x: (gated(self, x), None)),
        "number of tokens": block(lambda self, x: x if x.shape[-2] == 1 else gated(self, x)),
        "values in a tensor": block(lambda self, x: gated(self, x) * self.gate.weight.max().item()),
        "random numbers": block(lambda self, x: gated(self, x) + torch.rand_like(x)),
        "writes to its input": block(lambda self, x: x.add_(gated(self, x))),
        "not an attribute": block(lambda self, x: gated(self, x) + stray),
        "does not compute what PyTorch does": block(lambda self, x: gated(self, x).squeeze()),
        "changes Python state": block(storing),
        "gate has a forward hook": hooked,
        "forward was replaced": replaced,
        "no kernels for its device, meta": SwiGLU().to("meta"),
        "torch.float64": SwiGLU().double(),
        "PyTorch runs faster": nn.Sequential(nn.Conv1d(WIDTH, 2 * HIDDEN, 1), nn.GLU(1), depthwise),
    }
    model = nn.ModuleList(cases.values())
    report = fuse_(model)
    assert not report.fused, report
    for number, reason in enumerate(cases):
        assert reason in report.skipped[str(number)], (reason, report)
    assert cases["changes Python state"].scales == [1.5]
    assert not hasattr(cases["changes Python state"], "last")
    with raises("expected a torch.nn.Module, not dict"):
        fuse_({})


def test_gpu_targets():
    def choose(*capability):
        with mock.patch.object(torch.cuda, "get_device_capability", return_value=capability):
            return _kernel.choose_target(torch.device("cuda"))

    assert [choose(8, 6), choose(9, 0), choose(12, 0)] == ["sm_80", "sm_90a", "sm_80"]
    with raises("below 8.0"):
        choose(7, 5)


def test_exports_compile_for_gpus():
    for dtype in [torch.bfloat16, torch.float32]:
        search = Search(nn.ModuleList([SwiGLU(bias=True), nn.Linear(WIDTH, 8)]).to(dtype))
        search.find_blocks()
        search.find_linears()
        for block, target in zip(search.blocks.values(), ["sm_90a", "sm_80"], strict=True):
            command = ["glu-compile", "-", f"--target={target}", "--emit=ptx", "-o", "-"]
            ptx = subprocess.check_output(command, input=block.kernel.program.ir, text=True)
            assert f".target {target}" in ptx


run_tests(globals())

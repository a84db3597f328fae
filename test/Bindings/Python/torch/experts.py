"""Stacked experts run on kernels, and give what transformers does."""

# REQUIRES: glu_mlir, torch_mlir, transformers
# RUN: env TORCHINDUCTOR_CACHE_DIR=%t %python %s

import copy
import pickle
import subprocess
import tempfile

import torch
import transformers
from glu_mlir.torch import fuse_, unfuse_
from glu_mlir.torch._search import Search
from support.fused import assert_close, check, fuse_beside_copy, raises, run_example, run_tests
from support.small_models import EXPERTS, HIDDEN, IDS, WIDTH, build, route
from torch import nn
from torch.nn.functional import gelu
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

NAME = "model.layers.0.mlp.experts"


def build_experts(kind="mixtral", implementation="eager"):
    return build(kind, implementation).get_submodule(NAME)


def compare(model, reference, tolerance=1e-5):
    assert_close(model(IDS).logits, reference(IDS).logits, tolerance)
    experts = [each.get_submodule(NAME) for each in [model, reference]]
    check(*experts, *route(5), fused=True, tolerance=tolerance)


def test_families():
    for kind, implementation, others in [
        ("mixtral", None, []),
        ("qwen3_moe", "eager", []),
        ("deepseek_v3", "batched_mm", ["model.layers.0.mlp.shared_experts"]),
        ("gpt_oss", "grouped_mm", []),
    ]:
        model = build(kind, implementation)
        reference, settings = copy.deepcopy(model), dict(vars(model.config))
        report = fuse_(model)
        assert report.fused == [NAME, *others], report
        assert f"?x{WIDTH} -> {HIDDEN} -> {WIDTH}" in report.kernels[NAME], report
        compare(model, reference)
        greedy = {"do_sample": False, "max_new_tokens": 4}
        assert torch.equal(model.generate(IDS, **greedy), reference.generate(IDS, **greedy))
        assert vars(model.config) == settings


def test_the_manual():
    run_example("Experts")


class Gathering(nn.Module):
    """Not of transformers, and with a matrix for each projection."""

    def __init__(self):
        super().__init__()
        self.gate, self.value = (nn.Parameter(torch.randn(EXPERTS, WIDTH, HIDDEN)) for _ in "gv")
        self.down = nn.Parameter(torch.randn(EXPERTS, HIDDEN, WIDTH))

    def forward(self, x, chosen, weights):
        rows, experts = x.repeat_interleave(chosen.shape[1], 0)[:, None], chosen.flatten()
        hidden = gelu(rows.bmm(self.gate[experts])) * rows.bmm(self.value[experts])
        results = hidden.bmm(self.down[experts]).view(*chosen.shape, WIDTH)
        return (results * weights[..., None]).sum(1)


def test_any_module_in_the_gather_form():
    check(*fuse_beside_copy(Gathering()), *route(5), fused=True)


def test_no_gather_goes_unchecked():
    class Scaling(Gathering):
        def forward(self, x, chosen, weights):
            return super().forward(x, chosen, weights) * self.down[chosen[:, 0]].mean(1)

    report = fuse_(Scaling())
    assert report.skipped == {"": "it gathers by expert outside of its block"}, report


def test_routes():
    model, reference = fuse_beside_copy(build_experts().bfloat16())
    for tokens, choices in [(1, 2), (70, 2), (0, 2), (9, 1)]:
        check(model, reference, *route(tokens, choices, torch.bfloat16), fused=True, tolerance=3e-2)
    x, chosen, weights = route(5, dtype=torch.bfloat16)
    check(model, reference, x, chosen, weights.float(), fused=True, tolerance=3e-2)
    assert not model(x, chosen[:, :0], weights[:, :0]).any()
    chosen[:2], weights[:2] = EXPERTS, 0
    check(model, reference, x, chosen, weights, fused=True, tolerance=3e-2)
    for index, weight in [(EXPERTS, 1), (EXPERTS + 1, 0), (-1, 1), (2**32, 1)]:
        chosen[0, 0], weights[0, 0] = index, weight
        with raises("expert"):
            model(x, chosen, weights)


def test_changes():
    model, reference = fuse_beside_copy(build_experts("gpt_oss"))

    def change_both(change, *, fused):
        change(model), change(reference)
        check(model, reference, *route(5), fused=fused)

    change_both(lambda each: each.down_proj.data.mul_(2), fused=True)
    change_both(lambda each: setattr(each, "limit", each.limit / 2), fused=False)
    change_both(lambda each: setattr(each, "limit", each.limit * 2), fused=True)
    change_both(lambda each: setattr(each, "_apply_gate", lambda y: y[:, ::2]), fused=False)
    change_both(lambda each: delattr(each, "_apply_gate"), fused=True)
    change_both(lambda each: each.register_forward_hook(lambda _, x, y: y + 1), fused=True)

    def switch_to(name):
        return lambda each: setattr(each.config, "_experts_implementation", name)

    ALL_EXPERTS_FUNCTIONS["mine"] = lambda module, x, *_: x @ torch.eye(WIDTH)
    change_both(switch_to("mine"), fused=False)
    assert "run on mine" in fuse_(copy.deepcopy(model)).skipped[""]
    change_both(switch_to("batched_mm"), fused=True)

    x, chosen, weights = route(5)
    with torch.enable_grad():
        for each in [model, reference]:
            each(x, chosen, weights).sum().backward()
            each.requires_grad_(False)
        assert_close(model.down_proj.grad, reference.down_proj.grad)
        check(model, reference, x, chosen, weights, fused=True)
        assert model(x, chosen, weights.requires_grad_()).requires_grad
    with torch.autocast("cpu"):
        check(model, reference, x, chosen, weights, fused=False)
    check(model.double(), reference.double(), *route(5, dtype=torch.float64), fused=False)
    unfuse_(model)
    check(model.float(), reference.float(), *route(5), fused=False)


def test_frozen():
    for kind in ["qwen3_moe", "gpt_oss"]:
        model, reference = build(kind, "eager"), build(kind, "eager")
        assert fuse_(model, freeze=True).kernels[NAME].endswith(", frozen")
        model.load_state_dict(reference.state_dict())
        for each in [model, copy.deepcopy(model)]:
            compare(each, reference)
        experts = [each.get_submodule(NAME) for each in [model, reference]]
        check(pickle.loads(pickle.dumps(experts[0])), experts[1], *route(5), fused=True)
        with raises("frozen weight"):
            experts[0].down_proj[1].zero_()
        with torch.enable_grad():
            check(*experts, *route(5), fused=False)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            loaded = transformers.AutoModelForCausalLM.from_pretrained(folder)
        assert_close(loaded(IDS).logits, reference(IDS).logits)


def test_compact_stacks():
    model = build("gpt_oss", "eager", intermediate_size=2100).get_submodule(NAME).bfloat16()
    model, reference = fuse_beside_copy(model, freeze=True)
    assert all(layout.is_compact for layout in model.gate_up_proj.layouts)
    check(model, reference, *route(5, dtype=torch.bfloat16), fused=True, tolerance=3e-2)
    assert torch.equal(model.gate_up_proj[1], reference.gate_up_proj[1])
    assert torch.equal(model.state_dict()["down_proj"], reference.down_proj)


def test_quantized():
    for kind, weights, activations, error, tolerance in [
        ("mixtral", "int4", "float", 1 / 8, 1e-5),
        ("gpt_oss", "int8", "int8", 1 / 250, 3e-2),
    ]:
        model = build_experts(kind)
        reference = copy.deepcopy(model)
        note = fuse_(model, weights=weights, activations=activations).kernels[""]
        assert f"Q{weights[-1]}_0" in note, note
        for name, rounded in model.state_dict().items():
            assert_close(rounded.clone(), reference.get_parameter(name), error)
        reference.load_state_dict(model.state_dict())
        for tokens in [1, 40]:
            check(model, reference, *route(tokens), fused=True, tolerance=tolerance)
        with torch.enable_grad():
            check(model, reference, *route(5), fused=False)


def test_torch_compile():
    model, reference = fuse_beside_copy(build("mixtral"), freeze=True)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_close(compiled(IDS).logits, reference(IDS).logits)

    # PyTorch cannot compile this implementation itself.
    model, reference = fuse_beside_copy(build_experts("gpt_oss", "eager"))
    compiled = torch.compile(model, fullgraph=True)
    for tokens in [5, 9]:
        check(compiled, reference, *route(tokens), fused=True)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    check(compiled, reference, *route(5), fused=True)
    for each in [model, reference]:
        each.config._experts_implementation, each.alpha = "batched_mm", 1.0
    check(compiled, reference, *route(5), fused=False)


def test_exports_compile_for_gpus():
    for kind, target in [("mixtral", "sm_80"), ("gpt_oss", "sm_90a")]:
        search = Search(build_experts(kind).bfloat16())
        search.find_blocks()
        (block,) = search.blocks.values()
        command = ["glu-compile", "-", f"--target={target}", "--emit=ptx", "-o", "-"]
        ptx = subprocess.check_output(command, input=block.kernel.program.ir, text=True)
        assert f".target {target}" in ptx


run_tests(globals())

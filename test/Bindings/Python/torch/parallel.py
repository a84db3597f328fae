"""Two ranks that each hold a shard compute what one process does with the whole model."""

# REQUIRES: glu_mlir, torch_mlir, transformers
# RUN: env GLOO_SOCKET_IFNAME=lo %python %s

import copy
import os
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import transformers
from glu_mlir.torch import fuse_, unfuse_
from support.fused import SwiGLU, assert_close, check, raises, run_example, run_tests, tokens
from support.small_models import IDS, build, route
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import silu
from transformers.distributed import DistributedConfig

RANKS = 2
PLAN = {"gate": ColwiseParallel(), "value": ColwiseParallel(), "down": RowwiseParallel()}


class Residual(SwiGLU):
    def forward(self, x):
        return self.down(silu(self.gate(x)).mul_(self.value(x))).tanh().add_(x)


def split_beside_copy(model, plan=PLAN):
    return parallelize_module(copy.deepcopy(model), MESH, plan), model


def load_beside_copy(kind, **settings):
    reference, folder = build(kind, mlp_bias=True), FOLDER / kind
    if dist.get_rank() == 0 and not folder.exists():
        folder.mkdir()
        reference.config.save_pretrained(folder)
        torch.save(reference.state_dict(), folder / "pytorch_model.bin")
    dist.barrier()
    config = DistributedConfig(**{"tp_size": RANKS} | settings)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, distributed_config=config)
    return model, reference


@contextmanager
def collectives(*expected):
    with torch.autograd.profiler.profile() as profile:
        yield
    seen = [event.name for event in profile.function_events if event.name.startswith("gloo:")]
    assert seen == [f"gloo:{name}" for name in expected], seen


def test_one_all_reduce():
    for make in [SwiGLU, Residual]:
        model, reference = split_beside_copy(make(bias=True))
        report = fuse_(model)
        assert report.kernels == {"": "SwiGLU ?x40 -> 26 -> 40, one all-reduce"}, report
        for x in [tokens(), tokens(1, 1), tokens(3)]:
            check(model, reference, x, fused=True)
            with collectives("all_reduce"):
                model(x)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    check(compiled, reference, x, fused=True)
    with collectives("all_reduce"):
        compiled(x)


def test_the_manual():
    run_example("Several processes")


def test_changes():
    model, reference = split_beside_copy(SwiGLU(bias=True))
    fuse_(model)
    for each in [model, reference]:
        each.gate.weight.mul_(2)
        each.down.bias.add_(1)
    check(model, reference, tokens(), fused=True)
    check(copy.deepcopy(model), reference, tokens(), fused=True)
    # PyTorch's own blocks give a result whose all-reduce may still be under way.
    before, _ = split_beside_copy(reference)
    check(model, lambda x: reference(x + 0), before(tokens()), fused=True)
    with torch.enable_grad():
        x = tokens()
        for each in [model, reference]:
            each(x).square().sum().backward()
    assert_close(model.gate.weight.grad.full_tensor(), reference.gate.weight.grad)

    # The ranks need not agree on who runs a kernel.
    is_hooked = dist.get_rank() == 0
    with model.down.register_forward_hook(lambda *_: None) as hook:
        if not is_hooked:
            hook.remove()
        check(model, reference, tokens(), fused=not is_hooked)
    check(model, reference, tokens(), fused=True)
    unfuse_(model)
    check(model, reference, tokens(), fused=False)


def test_frozen_shards():
    model, reference = split_beside_copy(SwiGLU(bias=True))
    assert fuse_(model, freeze=True).kernels[""].count(", frozen")
    check(model, reference, tokens(), fused=True)
    with raises("frozen weight"):
        model.gate.weight.mul_(2)
    other, reference = split_beside_copy(SwiGLU(bias=True))
    model.load_state_dict(other.state_dict())
    check(model, reference, tokens(), fused=True)

    assert "Q8_0" in fuse_(model, weights="int8").kernels[""]
    check(model, reference, tokens(), fused=True, tolerance=2e-2)
    reference.load_state_dict({k: v.full_tensor() for k, v in model.state_dict().items()})
    check(model, reference, tokens(), fused=True)
    unfuse_(model)
    check(model, reference, tokens(), fused=False)


def test_other_styles():
    gathered = {"gate": ColwiseParallel(output_layouts=Replicate())}
    scattered = PLAN | {"down": RowwiseParallel(output_layouts=Shard(1))}
    for plan, name in [(gathered, "gate"), (scattered, "down")]:
        model, _ = split_beside_copy(SwiGLU(), plan)
        expected = model(x := tokens(2, 4))
        report = fuse_(model, linears=True)
        assert report.skipped[""].startswith(f"{name} is sharded, but"), report
        assert_close(model(x), expected)
    report = fuse_(fully_shard(nn.Sequential(SwiGLU()), mesh=MESH))
    assert not report.fused and "is sharded, but" in report.skipped["0"], report
    report = fuse_(load_beside_copy("mixtral", tp_size=1, fsdp_size=RANKS, ep_size=RANKS)[0])
    assert "more than one dimension" in report.skipped["model.layers.0.mlp.experts"], report


def compare(model, reference, tolerance=1e-5):
    assert_close(model(IDS).logits, reference(IDS).logits, tolerance)


def test_tp_plan():
    model, reference = load_beside_copy("llama")
    assert fuse_(model).fused == ["model.layers.0.mlp"]
    compare(model, reference)
    blocks = [each.model.layers[0].mlp for each in [model, reference]]
    check(*blocks, torch.randn(2, 7, 32), fused=True)
    with collectives("all_reduce"):
        blocks[0](torch.randn(2, 7, 32))

    report = fuse_(model, linears=True, freeze=True)
    assert len(report.fused) == 6, report
    check(lambda ids: model(ids).logits, lambda ids: reference(ids).logits, IDS, fused=True)
    model.save_pretrained(FOLDER / "saved")
    unfuse_(model)
    check(lambda ids: model(ids).logits, lambda ids: reference(ids).logits, IDS, fused=False)
    dist.barrier()
    compare(transformers.AutoModelForCausalLM.from_pretrained(FOLDER / "saved"), reference)


def test_expert_parallel():
    for kind, exchange in [("deepseek_v3", "all_reduce"), ("gpt_oss", "all_to_all")]:
        model, reference = load_beside_copy(kind, ep_size=RANKS, ep_implementation=exchange)
        experts = [each.model.layers[0].mlp.experts for each in [model, reference]]
        for options in [{}, {"freeze": True}]:
            report = fuse_(model, **options)
            assert "model.layers.0.mlp.experts" in report.fused, report
            compare(model, reference)
            check(*experts, *route(5), fused=True)
        if exchange == "all_reduce":
            with collectives("all_reduce"):
                experts[0](*route(5))
            compiled = torch.compile(experts[0], fullgraph=True, backend="aot_eager")
            check(compiled, experts[1], *route(5), fused=True)
        assert "Q8_0" in fuse_(model, weights="int8").kernels["model.layers.0.mlp.experts"]
        check(*experts, *route(5), fused=True, tolerance=3e-2)
        unfuse_(model)
        check(*experts, *route(5), fused=False, tolerance=3e-2)


def run_rank(rank, folder):
    global FOLDER, MESH
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(RANKS))
    torch.set_num_threads(1)
    FOLDER = Path(folder)
    store = (FOLDER / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(minutes=5), RANKS, rank)
    MESH = init_device_mesh("cpu", (RANKS,))
    run_tests(globals())
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(run_rank, (folder,), RANKS, start_method="fork")

"""A fused module gives what an ordinary one does, whatever is done to it afterwards."""

# REQUIRES: glu_mlir, torch_mlir
# RUN: %python %s

import copy
import gc
import inspect
import io
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import torch
from glu_mlir.torch import fuse_, unfuse_
from support.fused import (
    WIDTH,
    SwiGLU,
    assert_close,
    check,
    fuse_beside_copy,
    products,
    raises,
    run_tests,
    tokens,
)
from torch import nn
from torch.autograd import forward_ad
from torch.nn.functional import silu
from torch.nn.utils.parametrize import register_parametrization
from torch.utils.flop_counter import FlopCounterMode

OFFSET = 0.0


def double(module, inputs, output):
    return 2 * output


def set_attribute(path, value):
    owner, _, name = path.rpartition(".")
    return lambda model: setattr(model.get_submodule(owner), name, copy.deepcopy(value))


def run_changes(cases, make=SwiGLU, wrap=lambda model: model, **options):
    for change, stays_fused in cases:
        model, reference = fuse_beside_copy(make(), **options)
        call = wrap(model)
        check(call, reference, tokens(), fused=True)
        change(model), change(reference)
        check(call, reference, tokens(), fused=stays_fused)


def test_inputs():
    model, reference = fuse_beside_copy(SwiGLU())
    strided = torch.randn(WIDTH, 7, 2).permute(2, 1, 0)
    for x in [tokens(1, 1), tokens(3, 70), tokens(9), tokens(2, 0), strided]:
        check(model, reference, x, fused=True)
    with torch.inference_mode():
        check(model, reference, tokens(2, 1, 3), fused=True)
    with torch.device("cpu"):
        check(model, reference, tokens(), fused=True)
    with raises("cannot be multiplied"):
        model(torch.randn(2, 5, WIDTH + 1))
    with raises("dtype"):
        model(tokens().double())
    x = tokens()
    assert_close(model(x=x), reference(x))
    assert inspect.signature(model.forward) == inspect.signature(reference.forward)


def test_weights_are_live():
    weight = torch.randn(52, WIDTH)
    run_changes(
        (change, True)
        for change in [
            lambda model: model.gate.weight.data.mul_(2),
            lambda model: model.gate.weight.detach().numpy().fill(0.5),
            lambda model: setattr(model.gate.weight, "data", weight.clone()),
            lambda model: setattr(model.gate.weight, "data", weight.T.contiguous().T),
            lambda model: torch.utils.swap_tensors(model.gate.weight, nn.Parameter(weight.clone())),
            lambda model: model.load_state_dict({"gate.weight": weight}, strict=False, assign=True),
            set_attribute("value.weight", nn.Parameter(weight)),
            set_attribute("value", nn.Linear(WIDTH, 52, bias=False)),
        ]
    )


def test_changed_blocks():
    run_changes(
        [
            (lambda model: model.gate.register_forward_hook(double), False),
            (lambda model: model.down.register_forward_pre_hook(lambda _, x: x[0] + 1), False),
            (lambda model: model.gate.register_forward_hook(double).remove(), True),
            (lambda model: model.register_forward_hook(double), True),
            (lambda model: register_parametrization(model.gate, "weight", nn.Tanh()), False),
            (lambda model: setattr(model.gate, "forward", model.value.forward), False),
            (lambda model: setattr(model.gate, "weight", model.value.weight), False),
            (lambda model: model.scales.insert(0, 3.0), False),
            (lambda model: model.train(), False),
            (lambda model: model.train().eval(), True),
            (set_attribute("act", torch.relu), False),
            (set_attribute("down.bias", nn.Parameter(torch.ones(WIDTH))), False),
            (set_attribute("unrelated", 1), True),
        ]
    )


def test_state_outside_the_block():
    settings, factor = SimpleNamespace(nested={"scale": 2.0}), 1.0

    class Configured(SwiGLU):
        def forward(self, x):
            shift = getattr(self, "shift", 0.0)
            return super().forward(x) * settings.nested["scale"] * factor + shift + OFFSET

    def change_closure(_):
        nonlocal factor
        factor += 1

    model, reference = fuse_beside_copy(Configured())
    for change in [
        lambda step: settings.nested.update(scale=2.0 + step),
        lambda step: setattr(Configured, "shift", float(step)),
        lambda step: setattr(Configured, "shift", -1.0 if step else 0.0),
        lambda step: globals().update(OFFSET=float(step)),
    ]:
        for step in [1, 0]:
            change(step)
            check(model, reference, tokens(), fused=not step)
    change_closure(model)
    check(model, reference, tokens(), fused=False)


def test_types():
    model, reference = fuse_beside_copy(SwiGLU())
    with torch.autocast("cpu"):
        check(model, reference, tokens(), fused=False)
    for each in [model, reference]:
        each.to(torch.bfloat16)
    x = tokens(dtype=torch.bfloat16)
    check(model, reference, x, fused=False)
    with raises("dtype"):
        model(x.float())
    check(copy.deepcopy(model).float(), copy.deepcopy(reference).float(), tokens(), fused=True)
    fuse_(model)
    check(model, reference, x, fused=True, tolerance=2e-2)


def test_gradients():
    for options in [{}, {"freeze": True}]:
        model, reference = fuse_beside_copy(SwiGLU(), **options)
        x = tokens()
        with torch.enable_grad():
            for each in [model, reference]:
                each(x).square().sum().backward()
            assert_close(model.gate.weight.grad, reference.gate.weight.grad)
            for each in [model, reference]:
                each.requires_grad_(False)
            check(model, reference, x, fused=True)
            x.requires_grad_()
            assert_close(*(torch.autograd.grad(f(x).sum(), x)[0] for f in [model, reference]))
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, torch.ones_like(x))
            assert_close(*(forward_ad.unpack_dual(f(dual)).tangent for f in [model, reference]))
        assert_close(torch.vmap(model)(x), reference(x))


def test_observers():
    model, reference = fuse_beside_copy(SwiGLU())
    x, other = tokens(), tokens()
    with nn.modules.module.register_module_forward_hook(double):
        check(model, reference, x, fused=False)
    with FlopCounterMode(display=False), products(by_pytorch=True):
        model(x)
    for traced in [
        torch.export.export(model, (x,)).module(),
        torch.export.export(model, (x,), strict=True).module(),
    ]:
        check(traced, reference, other, fused=False)


def test_copies():
    for options in [{}, {"freeze": True}]:
        model, reference = fuse_beside_copy(SwiGLU(), **options)
        twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
        model.load_state_dict(SwiGLU().state_dict())
        for twin in twins:
            check(twin, reference, tokens(), fused=True)
            twin.load_state_dict(reference.state_dict())
            unfuse_(twin)
            check(twin, reference, tokens(), fused=False)


def test_threads():
    model, reference = fuse_beside_copy(SwiGLU())
    model.requires_grad_(False).unrelated = 1
    inputs = [tokens(2, count) for count in range(1, 33)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            assert_close(y, reference(x))


def test_unfuse():
    model = SwiGLU()
    before = [{name: copy.copy(value) for name, value in vars(m).items()} for m in model.modules()]
    parameters = list(model.parameters())
    model, reference = fuse_beside_copy(model, freeze=True)
    unfuse_(model)
    assert [vars(part) for part in model.modules()] == before
    assert all(type(parameter) is nn.Parameter for parameter in parameters)
    check(model, reference, tokens(), fused=False)

    fuse_(model)
    model.inner, model.forward = model.forward, lambda x: model.inner(x)
    check(model, reference, tokens(), fused=True)
    unfuse_(model)
    check(model, reference, tokens(), fused=False)


class Packed(nn.Module):
    """Two matrices in one weight of `in_out` order, with sizes that need padding."""

    def __init__(self, split):
        super().__init__()
        self.both = nn.Parameter(torch.randn(WIDTH, 2 * 21) / 4)
        self.down = nn.Linear(21, 7)
        self.split = split

    def forward(self, x):
        gate, value = self.split(x @ self.both)
        return self.down(silu(gate) * value)


def test_frozen_state():
    for make, dtype, tolerance in [
        (SwiGLU, torch.float32, 1e-5),
        (partial(Packed, lambda y: y.chunk(2, -1)[::-1]), torch.bfloat16, 2e-2),
        (partial(Packed, lambda y: (y[..., ::2], y[..., 1::2])), torch.float32, 1e-5),
    ]:
        model = make().to(dtype)
        memory = [weakref.ref(w.untyped_storage()) for w in model.parameters() if w.dim() == 2]
        model, reference = fuse_beside_copy(model, freeze=True)
        gc.collect()
        assert not any(storage() for storage in memory)

        file = io.BytesIO()
        torch.save(model.state_dict(), file)
        file.seek(0)
        for state in [model.state_dict(), torch.load(file), dict(model.named_parameters())]:
            assert state.keys() == reference.state_dict().keys()
            assert all(torch.equal(state[k], v) for k, v in reference.state_dict().items())
        for assign in [False, True]:
            reference = make().to(dtype)
            model.load_state_dict(reference.state_dict(), assign=assign)
            model.load_state_dict(model.state_dict())
            check(model, reference, tokens(dtype=dtype), fused=True, tolerance=tolerance)
            check(model, reference, tokens(3, dtype=dtype), fused=True, tolerance=tolerance)


def test_compact_weights():
    """Large matrices are frozen in a layout that depends on their values."""
    model, reference = fuse_beside_copy(SwiGLU(hidden=2100).bfloat16(), freeze=True)
    assert all(layout.is_compact for layout in model.gate.weight.layouts)
    x = tokens(dtype=torch.bfloat16)
    check(model, reference, x, fused=True, tolerance=2e-2)
    double_weight = torch.compile(lambda w: 2 * w, fullgraph=True, backend="aot_eager")
    assert torch.equal(double_weight(model.gate.weight), 2 * reference.gate.weight)

    # These are too far apart for it.
    reference.gate.weight.data *= 2.0 ** torch.randint(-40, 0, reference.gate.weight.shape)
    model.load_state_dict(reference.state_dict())
    check(model, reference, x, fused=True, tolerance=2e-2)
    assert all(torch.equal(model.state_dict()[k], v) for k, v in reference.state_dict().items())


def test_frozen_writes():
    model = SwiGLU()
    held = model.gate.weight
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    model, reference = fuse_beside_copy(model, freeze=True)
    weight, ones = model.gate.weight, torch.ones(held.shape)
    weight.grad = ones
    for write in [
        lambda: weight.mul_(2),
        lambda: weight.copy_(ones),
        lambda: weight.data.add_(1),
        lambda: weight.data.apply_(abs),
        lambda: weight.detach().T[0].zero_(),
        lambda: weight.reshape(-1).split(3)[1].zero_(),
        lambda: weight.float().contiguous().zero_(),
        lambda: weight.__setitem__(0, 1.0),
        lambda: setattr(weight, "data", ones),
        lambda: torch.add(ones, 1, out=weight),
        lambda: torch._foreach_mul_([weight], 2),
        lambda: model.state_dict()["gate.weight"].zero_(),
        model.gate.reset_parameters,
        lambda: held.data.mul_(2),
        lambda: setattr(held, "data", ones),
        optimizer.step,
    ]:
        with raises("frozen weight"):
            write()
        with torch.inference_mode(), raises("frozen weight"):
            write()
    with raises("read-only"):
        weight.detach().numpy().fill(0)
    with raises("frozen weight"):
        torch.from_dlpack(weight.detach())
    with raises("size mismatch"):
        model.load_state_dict({"gate.weight": ones[1:]}, strict=False)
    model.zero_grad()
    check(model.to("cpu").share_memory(), reference, tokens(), fused=True)
    check(model.double(), reference.double(), tokens(dtype=torch.float64), fused=False)
    check(model.float(), reference.float(), tokens(), fused=True)


def test_freezing_under_inference_mode():
    with torch.inference_mode():
        model, reference = fuse_beside_copy(SwiGLU(), freeze=True)
        check(model, reference, tokens(), fused=True)
    unfuse_(model)
    check(model, reference, tokens(), fused=False)


def test_frozen_changes():
    run_changes(
        [
            (lambda model: model.gate.register_forward_hook(double), False),
            (set_attribute("value.weight", nn.Parameter(torch.randn(52, WIDTH))), False),
        ],
        freeze=True,
    )


def test_shared_weights_stay_live():
    model = nn.ModuleDict({"tied": SwiGLU(), "viewed": SwiGLU(), "alone": SwiGLU()})
    model.table = nn.Embedding(52, WIDTH)
    model.table.weight = model.tied.gate.weight
    model.row = model.viewed.down.weight.data[3]
    kernels = fuse_(model, freeze=True).kernels
    assert kernels["tied"].endswith("not frozen: gate.weight is shared with another module")
    assert "not frozen: down.weight" in kernels["viewed"] and kernels["alone"].endswith(", frozen")


def test_compile():
    def compile_afresh(model):
        torch.compiler.reset()
        return torch.compile(model, fullgraph=True, backend="aot_eager")

    weight = nn.Parameter(torch.randn(52, WIDTH))
    run_changes(
        [
            (set_attribute("value.weight", weight), True),
            (set_attribute("act", torch.relu), False),
            (lambda model: model.scales.insert(0, 3.0), False),
            (lambda model: model.train(), False),
            (unfuse_, False),
        ],
        wrap=compile_afresh,
    )
    state = SwiGLU().state_dict()
    run_changes(
        [
            (lambda model: model.to("cpu").load_state_dict(state), True),
            (set_attribute("act", torch.relu), False),
        ],
        wrap=compile_afresh,
        freeze=True,
    )

    model, reference = fuse_beside_copy(SwiGLU(bias=True))
    compiled = compile_afresh(model)
    for x in [tokens(), tokens(3, 4), tokens(6)]:
        check(compiled, reference, x, fused=True)
    with torch.autocast("cpu"):
        check(compiled, reference, x, fused=False)
    with torch.enable_grad():
        for each in [compiled, reference]:
            each(x).sum().backward()
    assert_close(model.gate.weight.grad, reference.gate.weight.grad)


def test_equal_layers_share_one_graph():
    torch.compiler.reset()
    model, reference = fuse_beside_copy(nn.Sequential(SwiGLU(), SwiGLU(), SwiGLU()), freeze=True)
    for layer in model:
        layer.compile(fullgraph=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        check(model, reference, tokens(), fused=True)


run_tests(globals())

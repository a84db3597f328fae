"""`weights=` rounds as llama.cpp does, and the model then has the rounded values everywhere."""

# REQUIRES: glu_mlir, gguf, torch_mlir
# RUN: env TORCHINDUCTOR_CACHE_DIR=%t %python %s

import copy
import io
import platform

import gguf
import torch
from glu_mlir.torch import fuse_, unfuse_
from support.fused import HIDDEN, WIDTH, SwiGLU, check, raises, run_tests, tokens
from torch import nn
from torch.nn.functional import pad, silu

TYPES = {"int8": gguf.GGMLQuantizationType.Q8_0, "int4": gguf.GGMLQuantizationType.Q4_0}
IDS = torch.arange(10).view(2, 5)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 2 * HIDDEN), nn.Linear(HIDDEN, WIDTH)

    def forward(self, x):
        gate, value = self.up(x).chunk(2, -1)
        return self.down(silu(gate) * value)


def tied_model():
    model = nn.Sequential(nn.Embedding(20, WIDTH), SwiGLU(), nn.Linear(WIDTH, 20, bias=False))
    model[2].weight = model[0].weight
    return model.eval()


def quantize_beside_copy(model, weights="int4", **options):
    """The copy's matrices are rounded by the gguf package."""
    reference = copy.deepcopy(model)
    for matrix in filter(lambda weight: weight.dim() == 2, reference.parameters()):
        padded = pad(matrix.float(), (0, -matrix.shape[1] % 32)).numpy()
        rounded = gguf.dequantize(gguf.quantize(padded, TYPES[weights]), TYPES[weights])
        matrix.copy_(torch.from_numpy(rounded[:, : matrix.shape[1]]))
    report = fuse_(model, weights=weights, **options)
    assert report.fused and all(TYPES[weights].name in note for note in report.kernels.values())
    return model, reference


def assert_same_state(model, reference):
    torch.testing.assert_close(
        {name: value.clone() for name, value in model.state_dict().items()},
        reference.state_dict(),
        rtol=0,
        atol=0,
    )


def test_rounding():
    for weights in TYPES:
        model = SwiGLU(bias=True)
        model.gate.weight[0] = 0
        # These lie halfway between two codes.
        model.gate.weight[1, :4] = torch.tensor([127, 0.5, -2.5, 3.5]) / 128
        model, reference = quantize_beside_copy(model, weights)
        assert_same_state(model, reference)
        for x in [tokens(), tokens(1, 1)]:
            check(model, reference, x, fused=True)
    check(model, reference, tokens(3), fused=True)


def test_packed_in_bf16():
    model, reference = quantize_beside_copy(Packed().bfloat16().eval())
    assert_same_state(model, reference)
    check(model, reference, tokens(dtype=torch.bfloat16), fused=True, tolerance=2e-2)


def test_int8_activations():
    model, reference = quantize_beside_copy(SwiGLU(bias=True), activations="int8")
    x = tokens()
    check(model, reference, x, fused=True, tolerance=2e-2)
    if platform.machine() == "x86_64":
        assert (model(x) - reference(x)).abs().max() > 1e-4
    with torch.enable_grad():
        check(model, reference, x, fused=False)


def test_writes():
    model = SwiGLU(bias=True)
    held = model.gate.weight
    model, reference = quantize_beside_copy(model)
    for weight in [held, model.gate.weight, model.gate.weight[0], model.gate.weight.data]:
        with raises("frozen weight"):
            weight.zero_()
    model.load_state_dict(model.state_dict())
    with raises("cannot load new values into a quantized weight"):
        model.load_state_dict({"gate.weight": torch.ones(HIDDEN, WIDTH)}, strict=False)
    for each in [model, reference]:
        each.down.bias.add_(1)
    check(model, reference, tokens(), fused=True)
    for each in [model, reference]:
        each.value.weight = nn.Parameter(torch.ones(HIDDEN, WIDTH))
    check(model, reference, tokens(), fused=False)
    unfuse_(model)
    assert model.gate.weight is held and type(held) is nn.Parameter
    assert_same_state(model, reference)


def test_tied_head():
    model, reference = quantize_beside_copy(tied_model(), linears=True, freeze=True)
    stream = io.BytesIO()
    torch.save(model, stream)
    stream.seek(0)
    for each in [copy.deepcopy(model), torch.load(stream, weights_only=False), model]:
        assert_same_state(each, reference)
        check(each, reference, IDS, fused=True)
        assert each[0].weight is each[2].weight
        unfuse_(each)
        assert each[0].weight is each[2].weight and type(each[0].weight) is nn.Parameter
        check(each, reference, IDS, fused=False)


def test_conversion():
    model, reference = quantize_beside_copy(SwiGLU(bias=True))
    check(model.float(), reference, tokens(), fused=True)
    check(model.double(), reference.double(), tokens(dtype=torch.float64), fused=False)


def test_torch_compile():
    model, reference = quantize_beside_copy(tied_model(), linears=True)
    check(torch.compile(model, fullgraph=True), reference, IDS, fused=True)


def test_what_stays_in_floats():
    infinite, twins = SwiGLU(bias=True), nn.Sequential(SwiGLU(bias=True), SwiGLU(bias=True))
    infinite.down.weight[0, 0] = 1e7
    twins[1].down.weight = twins[0].down.weight
    for model, reason in [
        (infinite, "too large for a scale in f16"),
        (twins, "down.weight is shared"),
        (nn.Linear(WIDTH + 1, 8), "4-bit codes come in pairs"),
    ]:
        reference = copy.deepcopy(model)
        notes = fuse_(model, weights="int4", linears=True).kernels.values()
        assert notes and all("not quantized" in note and reason in note for note in notes), notes
        assert_same_state(model, reference)


def test_bad_arguments():
    model, reference = quantize_beside_copy(SwiGLU(bias=True))
    for message, options in {
        "weights must be 'int8' or 'int4', not 'int2'": {"weights": "int2"},
        "activations must be": {"weights": "int8", "activations": "int4"},
        "pass weights or gguf too": {"activations": "int8"},
        "never requantized": {"weights": "int8", "gguf": "model.gguf"},
    }.items():
        with raises(message):
            fuse_(model, **options)
    check(model, reference, tokens(), fused=True)


run_tests(globals())

"""Each form of the block, through torch-mlir's linalg and through its TOSA."""

# REQUIRES: glu_mlir, torch_mlir
# RUN: %python %s %t

import sys
from pathlib import Path

import torch
from glu_survey.program import Program
from support.runner import optimize
from torch.nn.functional import conv1d, gelu, glu, linear, silu

FROM_TOSA = "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)"
D, F = 8, 12


def separate(x, gate, value, down, bias):
    return x + linear(silu(linear(x, gate, bias)) * linear(x, value), down)


def gate_last(x, packed, down, bias):
    value, gate = linear(x, packed, bias).chunk(2, -1)
    return linear(gelu(gate) * value, down)


def by_view(x, packed, down, bias):
    both = linear(x, packed, bias).unflatten(-1, (2, F))
    return linear(silu(both[..., 0, :]) * both[..., 1, :], down)


def interleaved(x, packed, down, bias):
    both = linear(x, packed, bias)
    gate, value = both[..., ::2].clamp(max=2), both[..., 1::2].clamp(-2, 2)
    return linear((value + 1) * gate * torch.sigmoid(1.702 * gate), down)


def convolution(x, packed, down, bias):
    hidden = glu(conv1d(x.mT, packed[..., None], bias), dim=1)
    return conv1d(hidden, down[..., None]).mT


def learned_beta(x, gate, value, down, beta):
    g = 0.5 * linear(x, gate)
    return 3 * linear(g * torch.sigmoid(beta * g) * linear(x, value), down)


def mixed_types(x, gate, value, down, _):
    hidden = gelu(linear(x.half(), gate.half())) * linear(x.half(), value.half())
    return linear(hidden.float(), down)


SEPARATE = [(F, D), (F, D), (D, F), (F,)]
PACKED = [(2 * F, D), (D, F), (2 * F,)]
FORMS = [
    (separate, SEPARATE, "gate<out_in>(%arg1"),
    (gate_last, PACKED, "gate<out_in, second_half>(%arg1"),
    (by_view, PACKED, "gate<out_in, first_half>(%arg1"),
    (interleaved, PACKED, "gate<out_in, even>(%arg1"),
    (convolution, PACKED, "gate<out_in, second_half>(%arg1"),
    (learned_beta, SEPARATE, "%arg4 : tensor<12xf32> per_unit"),
    (mixed_types, SEPARATE, "down<out_in>(%arg3 : tensor<8x12xf32>"),
]


class Block(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


torch.manual_seed(0)
for function, shapes, expected in FORMS:
    inputs = tuple(torch.randn(shape) / 2 for shape in [(2, 5, D), *shapes])
    routes = {"linalg": {"dynamic_dims": (1,)}, "tosa": {"output_type": "tosa"}}
    for route, options in routes.items():
        program = Program(Path(sys.argv[1], f"{function.__name__}-{route}"))
        program.export(Block(function), inputs, **options)
        if route == "tosa":
            pipeline = f"--pass-pipeline=builtin.module({FROM_TOSA},canonicalize)"
            program.source.write_text(optimize(program.source.read_text(), pipeline))
        fusion = program.fuse()
        assert fusion.count("glu.ffn", gated=True) == 1, (program, fusion)
        assert expected in fusion.text and "linalg.transpose" not in fusion.text, (program, fusion)
        error = program.measure_error()
        assert error < (5e-3 if function is mixed_types else 1e-5), (program, error)

"""A layer of SmolLM2 on its trained weights, and on the activations of a real prompt."""

# REQUIRES: torch_mlir, transformers
# RUN: %python %s %t

import sys
from pathlib import Path

import torch
from glu_survey.program import Program
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "A gated linear unit multiplies one projection by a function of another."


class WeightsAsArguments(torch.nn.Module):
    def __init__(self, block, dtype):
        super().__init__()
        self.call = lambda x, weights: torch.func.functional_call(block, weights, x)
        self.names, self.dtype = list(block.state_dict()), dtype

    def forward(self, x, *weights):
        narrow = [weight.to(self.dtype) for weight in weights]
        return self.call(x.to(self.dtype), dict(zip(self.names, narrow, strict=True))).float()


model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).requires_grad_(False)
block, seen = model.model.layers[7].mlp, []
with block.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
    model(**AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="pt"))
inputs = (seen[0], *block.state_dict().values())

for dtype, tolerance in [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)]:
    program = Program(Path(sys.argv[1]))
    program.export(WeightsAsArguments(block, dtype), inputs, dynamic_dim=1)
    fusion = program.fuse()
    assert fusion.count("glu.ffn", gated=True) == 1 and "linalg.matmul" not in fusion.text, dtype
    error = program.measure_error()
    assert error < tolerance, (dtype, error)

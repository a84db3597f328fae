"""A layer of SmolLM2 on its trained weights, and on the activations of a real prompt."""

# REQUIRES: glu_mlir, torch_mlir, transformers
# RUN: %python %s %t

import sys
from pathlib import Path

import torch
from glu_mlir.torch.export import with_weights_as_arguments
from glu_survey.program import Program
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "A gated linear unit multiplies one projection by a function of another."


class Narrowed(torch.nn.Module):
    """Takes and returns f32, since NumPy has no bf16."""

    def __init__(self, block, dtype):
        super().__init__()
        self.call, self.dtype = with_weights_as_arguments(block, list(block.parameters())), dtype

    def forward(self, *inputs):
        return self.call(*(x.to(self.dtype) for x in inputs)).float()


model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).requires_grad_(False)
block, seen = model.model.layers[7].mlp, []
with block.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
    model(**AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="pt"))
inputs = (seen[0], *block.state_dict().values())

for dtype, tolerance in [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)]:
    program = Program(Path(sys.argv[1]))
    program.export(Narrowed(block, dtype), inputs, dynamic_dims=(1,))
    fusion = program.fuse()
    assert fusion.count("glu.ffn", gated=True) == 1 and "linalg.matmul" not in fusion.text, dtype
    error = program.measure_error()
    assert error < tolerance, (dtype, error)

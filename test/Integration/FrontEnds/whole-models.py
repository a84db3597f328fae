"""Each layer of a whole model gets one glu.ffn, the rest stays, and the logits are PyTorch's."""

# REQUIRES: glu_mlir, torch_mlir, transformers
# RUN: %python %s %t

import re
import sys
from pathlib import Path

import torch
import transformers
from glu_survey.build import randomize
from glu_survey.program import Program
from support.runner import optimize

COMMON = {"vocab_size": 50, "use_cache": False, "attn_implementation": "eager"}
DECODER = COMMON | {
    "hidden_size": 32,
    "intermediate_size": 44,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
}
T5 = COMMON | {
    "d_model": 32,
    "d_ff": 44,
    "d_kv": 8,
    "num_heads": 4,
    "num_layers": 2,
    "feed_forward_proj": "gated-gelu",
}


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model.eval()

    def forward(self, tokens):
        if self.model.config.is_encoder_decoder:
            return self.model(tokens, decoder_input_ids=tokens[:, :3]).logits
        # Without a mask, transformers adds a cumsum, for which upstream MLIR has no op.
        return self.model(tokens, attention_mask=torch.ones_like(tokens)).logits


def list_linalg_ops(text):
    lines = optimize(text, "--mlir-print-local-scope").splitlines()
    return [re.sub(r"%[\w#:]+", "", line) for line in lines if "= linalg." in line]


torch.manual_seed(0)
for model, layers, activation in [
    (transformers.LlamaForCausalLM(transformers.LlamaConfig(**DECODER)), 2, "glu.swish"),
    (transformers.GemmaForCausalLM(transformers.GemmaConfig(**DECODER)), 2, "glu.gelu_tanh"),
    (transformers.T5ForConditionalGeneration(transformers.T5Config(**T5)), 4, "glu.gelu_tanh"),
]:
    name = type(model).__name__
    randomize(model)
    program = Program(Path(sys.argv[1], name)).export(Logits(model), (torch.randint(50, (2, 7)),))
    fusion = program.fuse()
    assert fusion.count("glu.ffn", gated=True) == layers, name
    assert fusion.text.count(activation) == layers, name
    assert not fusion.reasons, (name, fusion.reasons)

    before, after = list_linalg_ops(program.source.read_text()), list_linalg_ops(fusion.text)
    remaining = iter(before)
    assert all(op in remaining for op in after), f"{name}: an op outside the blocks changed"
    matmuls = [sum("matmul" in op for op in ops) for ops in (before, after)]
    assert matmuls[0] - matmuls[1] == 3 * layers, (name, matmuls)

    error = program.measure_error()
    assert error < 1e-5, (name, error)

"""Writes swiglu.mlir: the feed-forward block of SmolLM2-135M, for any number of tokens."""

import re
from pathlib import Path

import torch
from glu_mlir.torch.export import export, with_weights_as_arguments
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP


def export_block() -> str:
    config = LlamaConfig(hidden_size=576, intermediate_size=1536, num_attention_heads=9)
    block = LlamaMLP(config)  # type: ignore[no-untyped-call, unused-ignore]
    names, weights = zip(*block.named_parameters(), strict=True)
    inputs = [torch.randn(8, 576), *(weight.detach() for weight in weights)]
    text = export(with_weights_as_arguments(block, weights), inputs, dynamic_dims=[0])
    # With these names, `glu-run --weights` finds the matrices in a checkpoint.
    for number, name in enumerate(names, 1):
        text = re.sub(rf"%arg{number}: tensor<\w+>", rf'\g<0> {{glu.name = "{name}"}}', text)
    return text


if __name__ == "__main__":
    Path(__file__).with_name("swiglu.mlir").write_text(export_block())

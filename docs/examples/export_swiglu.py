"""Writes swiglu.mlir: the feed-forward block of SmolLM2-135M, for any number of tokens."""

from functools import partial
from pathlib import Path

import torch
from torch_mlir import fx, ir
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP


class WeightsAsArguments(torch.nn.Module):
    """Keeps the weights out of the exported file."""

    def __init__(self, block: torch.nn.Module) -> None:
        super().__init__()
        self.names = [name for name, _ in block.named_parameters()]
        self.call = partial(torch.func.functional_call, block)

    def forward(self, x: torch.Tensor, weights: list[torch.Tensor]) -> torch.Tensor:
        y: torch.Tensor = self.call(dict(zip(self.names, weights, strict=True)), (x,))
        return y


def export() -> str:
    config = LlamaConfig(hidden_size=576, intermediate_size=1536, num_attention_heads=9)
    block = LlamaMLP(config)  # type: ignore[no-untyped-call, unused-ignore]
    model = WeightsAsArguments(block)
    weights = [weight.detach() for weight in block.parameters()]
    module = fx.export_and_import(
        model,
        torch.randn(8, 576),
        weights,
        output_type="linalg-on-tensors",
        dynamic_shapes=({0: torch.export.Dim("tokens")}, [None] * len(weights)),
    )
    # With these names, `glu-run --weights` finds the matrices in a checkpoint.
    with module.context:
        names = [ir.DictAttr.get({"glu.name": ir.StringAttr.get(name)}) for name in model.names]
        main = module.body.operations[0]
        main.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get({}), *names])
    return str(module)


if __name__ == "__main__":
    Path(__file__).with_name("swiglu.mlir").write_text(export())

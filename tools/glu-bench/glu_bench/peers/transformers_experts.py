"""A mixture of SwiGLU experts in transformers. Mixtral's module has the same code as Qwen3's."""

import numpy as np
import numpy.typing as npt
import torch
import transformers
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

from ..contestants import TRANSFORMERS_PATHS
from .serve import Message, block_of, serve
from .torch_eager import TorchBlock, read_matrix


class TransformersMixture(TorchBlock):
    def __init__(self, setup: Message) -> None:
        super().__init__(setup)
        self.facts["version"] += f", transformers {transformers.__version__}"
        self.copies = [self._load(setup) for _ in range(setup["copies"])]

    def _load(self, setup: Message) -> torch.nn.Module:
        block = block_of(setup)
        config = transformers.Qwen3MoeConfig(
            hidden_size=block.width,
            moe_intermediate_size=block.hidden,
            num_experts=block.experts,
            num_experts_per_tok=block.choices,
        )
        config._experts_implementation = TRANSFORMERS_PATHS[setup["contestant"]]
        with torch.device("meta"):
            module = Qwen3MoeExperts(config).to(self.dtype)  # type: ignore[no-untyped-call, unused-ignore]
        module.to_empty(device="cpu").eval()
        stacks = [*module.gate_up_proj.chunk(2, dim=1), module.down_proj]
        for stack, path, shape in zip(stacks, setup["weights"], block.file_shapes(), strict=True):
            rows = read_matrix(path, self.dtype, *shape)
            stack.copy_(rows.unfold(0, stack.shape[1], 1).mT)
        return module

    def route(self, experts: npt.NDArray[np.int64], weights: npt.NDArray[np.float32]) -> None:
        self.routing = torch.from_numpy(experts), torch.from_numpy(weights).to(self.dtype)

    def run(self, copy: int) -> None:
        self.y = self.copies[copy].forward(self.x, *self.routing)


if __name__ == "__main__":
    with torch.inference_mode():
        serve(TransformersMixture)

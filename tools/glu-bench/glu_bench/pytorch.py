"""The block as a user of PyTorch would write it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .suite import Orientation

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}

# By the names in `gates`, each with the fewest kernels that PyTorch allows.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "SwiGLU": F.silu,
    "GLU": torch.sigmoid,
    "Bilinear": lambda g: g,
    "ReGLU": F.relu,
    "GeGLU erf": F.gelu,
    "GeGLU tanh": lambda g: F.gelu(g, approximate="tanh"),
    "Swish 1.702": lambda g: g * torch.sigmoid(1.702 * g),
    "Made up": lambda g: g * torch.tanh(g) / (g.abs() + 1),
}


class TorchFfn:
    def __init__(self, gate: str, orientation: Orientation) -> None:
        self._activate = ACTIVATIONS[gate]
        self._is_in_out = orientation == "in_out"

    def _project(self, x: Tensor, weight: Tensor) -> Tensor:
        return x @ weight if self._is_in_out else F.linear(x, weight)

    def separate(self, x: Tensor, gate: Tensor, value: Tensor, down: Tensor) -> Tensor:
        return self._project(self._activate(self._project(x, gate)) * self._project(x, value), down)

    def pack(self, gate: Tensor, value: Tensor, down: Tensor) -> list[Tensor]:
        """The weights of `packed`."""
        return [torch.cat([gate, value], dim=int(self._is_in_out)), down]

    def packed(self, x: Tensor, both: Tensor, down: Tensor) -> Tensor:
        gates, values = self._project(x, both).chunk(2, dim=1)
        return self._project(self._activate(gates) * values, down)


class TorchMixture:
    """Like `TorchFfn`, with a routing after the tokens. Weights are [expert, out, in]."""

    def __init__(self, gate: str) -> None:
        self._ffn = TorchFfn(gate, "out_in")
        self._activate = ACTIVATIONS[gate]

    def separate(self, x: Tensor, experts: Tensor, shares: Tensor, *stacks: Tensor) -> Tensor:
        """A loop over the chosen experts, for which the host waits once."""
        order = experts.flatten().argsort(stable=True)
        counts = experts.flatten().bincount().tolist()
        tokens, shares = order // experts.shape[1], shares.flatten()[order, None]
        sums = torch.zeros_like(x, dtype=shares.dtype)
        groups = zip(torch.split(tokens, counts), torch.split(shares, counts), strict=True)
        for expert, (rows, weights) in enumerate(groups):
            if len(rows):
                results = self._ffn.separate(x[rows], *(stack[expert] for stack in stacks))
                sums.index_add_(0, rows, results * weights)
        return sums.to(x.dtype)

    def pack(self, gate: Tensor, value: Tensor, down: Tensor) -> list[Tensor]:
        return [torch.cat([gate, value], dim=1), down]

    def packed(
        self, x: Tensor, experts: Tensor, shares: Tensor, both: Tensor, down: Tensor
    ) -> Tensor:
        """`grouped_mm` on the sorted choices, with nothing for the host to wait for."""
        ordered, order = experts.flatten().sort()
        numbers = torch.arange(len(both), device=x.device)
        ends = torch.searchsorted(ordered, numbers, right=True, out_int32=True)
        rows = x[order // experts.shape[1]]
        gates, values = F.grouped_mm(rows, both.mT, offs=ends).chunk(2, dim=1)
        results = F.grouped_mm(self._activate(gates) * values, down.mT, offs=ends)
        unsorted = torch.empty_like(results).index_copy_(0, order, results)
        return (unsorted.view(*experts.shape, -1) * shares[..., None]).sum(1).to(x.dtype)

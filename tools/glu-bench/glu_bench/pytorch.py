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

"""SwiGLU in eager PyTorch."""

from pathlib import Path

import torch
import torch.nn.functional as F

from ..pytorch import DTYPES
from .serve import Message, serve


def read_matrix(path: Path | str, dtype: torch.dtype, rows: int, columns: int) -> torch.Tensor:
    """Reads into PyTorch's own allocator, which aligns and asks for huge pages."""
    mapped = torch.from_file(str(path), size=rows * columns, dtype=dtype)
    return mapped.view(rows, columns).clone()


class SwiGLU(torch.nn.Module):
    def __init__(self, setup: Message) -> None:
        super().__init__()
        width, hidden = setup["width"], setup["hidden"]
        shapes = [(hidden, width), (hidden, width), (width, hidden)]
        self.gate, self.value, self.down = (
            torch.nn.Parameter(read_matrix(path, DTYPES[setup["type"]], *shape), False)
            for path, shape in zip(setup["weights"], shapes, strict=True)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = F.silu(F.linear(x, self.gate), inplace=True).mul_(F.linear(x, self.value))
        return F.linear(hidden, self.down)


class TorchBlock:
    """What eager and compiled PyTorch have in common."""

    y: torch.Tensor

    def __init__(self, setup: Message) -> None:
        self.facts = {"version": f"PyTorch {torch.__version__}"}
        torch.set_num_threads(setup["threads"])
        self.dtype = DTYPES[setup["type"]]
        self.width = setup["width"]

    def bind(self, path: Path, tokens: int) -> None:
        self.x = read_matrix(path, self.dtype, tokens, self.width)

    def output(self) -> bytes:
        return self.y.view(torch.uint8).numpy().tobytes()


class EagerBlock(TorchBlock):
    def __init__(self, setup: Message) -> None:
        super().__init__(setup)
        self.copies = [SwiGLU(setup) for _ in range(setup["copies"])]

    def run(self, copy: int) -> None:
        self.y = self.copies[copy].forward(self.x)


if __name__ == "__main__":
    with torch.inference_mode():
        serve(EagerBlock)

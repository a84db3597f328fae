"""Exports a PyTorch module with torch-mlir, and puts it through glu-opt and glu-run."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from glu_mlir.torch.export import export
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves


class ToolError(Exception):
    """A tool failed; the message is what it printed."""


def _call(*command: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise ToolError(done.stderr.strip() or f"{command[0]} exited with {done.returncode}")
    return done


class _Importable(nn.Module):
    """torch-mlir takes no result but tensors, and no buffer outside the state dict."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        for part in module.modules():
            for name, buffer in list(part.named_buffers(recurse=False)):
                part.register_buffer(name, buffer, persistent=True)

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        return [x for x in tree_leaves(self.module(*inputs)) if isinstance(x, Tensor)]


@dataclass(frozen=True)
class Fusion:
    """The output of --glu-fuse, and the reasons that its remarks give for near misses."""

    text: str
    reasons: list[str]

    def count(self, op: str, *, gated: bool) -> int:
        """How many ops of that name have two matrices, or only one."""
        heads = re.findall(rf"= {re.escape(op)} .*?outs\(", self.text, re.DOTALL)
        return sum(("value<" in head) == gated for head in heads)


@dataclass(frozen=True)
class Program:
    """A folder that holds a module's IR, its inputs, and what PyTorch makes of them."""

    folder: Path

    @property
    def source(self) -> Path:
        return self.folder / "model.mlir"

    def export(
        self,
        module: nn.Module,
        inputs: tuple[Tensor, ...],
        dynamic_dims: tuple[int, ...] = (),
        output_type: str = "linalg-on-tensors",
    ) -> "Program":
        """`dynamic_dims` are the first input's. NumPy must have the types of all tensors."""
        module = _Importable(module)
        with torch.no_grad():
            outputs = module(*inputs)
        text = export(module, inputs, dynamic_dims, output_type)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.source.write_text(text, encoding="utf-8")
        for kind, tensors in [("input", inputs), ("expected", outputs)]:
            for number, tensor in enumerate(tensors):
                np.save(self.folder / f"{kind}{number:03}.npy", tensor.numpy())
        return self

    def fuse(self) -> Fusion:
        done = _call("glu-opt", "--glu-fuse", "--remarks-filter=glu-fuse", self.source)
        reasons = re.findall(r'Reason="(.*)"', done.stderr)
        return Fusion(done.stdout, list(dict.fromkeys(reasons)))

    def measure_error(self, *flags: str) -> float:
        """The largest difference of glu-run's results, relative to the largest expected value."""
        expected = sorted(self.folder.glob("expected*.npy"))
        actual = [path.with_name(path.name.replace("expected", "actual")) for path in expected]
        _call(
            "glu-run",
            self.source,
            *flags,
            *[f"--input={path}" for path in sorted(self.folder.glob("input*.npy"))],
            *[f"--output={path}" for path in actual],
        )
        errors = [
            np.abs(got - want).max() / np.abs(want).max() if got.shape == want.shape else np.inf
            for got, want in zip(map(np.load, actual), map(np.load, expected), strict=True)
        ]
        return float(np.max(errors))

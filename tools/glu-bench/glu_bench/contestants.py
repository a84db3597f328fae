"""Who takes part, and how each one is started."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .gates import SWIGLU, Gate
from .suite import Orientation


@dataclass(frozen=True)
class Contestant:
    name: str
    worker: str
    """A program among the built tools, or a module of `peers` if it starts with a dot."""
    orientation: Orientation = "out_in"
    prepare: bool = True
    gate: Gate = SWIGLU

    @property
    def is_peer(self) -> bool:
        return self.worker != GLU.worker

    def command(self, tools: Path) -> list[str]:
        if not self.worker.startswith("."):
            return [str(tools / self.worker)]
        # Inductor's cache keys hold PyTorch's path, so reach a linked .venv by its real one.
        python = Path(sys.executable)
        return [
            str(python.parent.resolve() / python.name),
            "-m",
            f"{__package__}.peers{self.worker}",
        ]


GLU = Contestant("glu", "glu-bench")
IN_PLACE = (
    Contestant("glu-out-in", GLU.worker, "out_in", prepare=False),
    Contestant("glu-in-out", GLU.worker, "in_out", prepare=False),
)
EAGER = Contestant("torch-eager", ".torch_eager")
PEERS = (
    Contestant("onednn", "glu-bench-onednn"),
    Contestant("onnxruntime", ".onnx_runtime", "in_out"),
    Contestant("torch-compile", ".torch_compile"),
    EAGER,
)
CONTESTANTS = (GLU, *IN_PLACE, *PEERS)

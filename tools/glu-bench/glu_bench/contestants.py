"""Who takes part, and how each one is started."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .gates import SWIGLU, Gate
from .suite import Block, Orientation

NATIVE, AVX2 = "native", "x86-64-v3"


@dataclass(frozen=True)
class Contestant:
    name: str
    worker: str
    """A program among the built tools, or a module of this package if it starts with a dot."""
    orientation: Orientation = "out_in"
    prepare: bool = True
    compact: bool = True
    gate: Gate = SWIGLU
    floats_only: bool = False
    dense_blocks: bool = True
    mixtures: bool = False
    target: str = NATIVE

    def enters(self, block: Block) -> bool:
        if self.floats_only and block.quantization:
            return False
        return self.mixtures if block.experts else self.dense_blocks

    @property
    def is_peer(self) -> bool:
        return self.name in (peer.name for peer in PEERS)

    def command(self, tools: Path) -> list[str]:
        if not self.worker.startswith("."):
            return [str(tools / self.worker)]
        # Inductor's cache keys hold PyTorch's path, so reach a linked .venv by its real one.
        python = Path(sys.executable)
        return [
            str(python.parent.resolve() / python.name),
            "-m",
            f"{__package__}{self.worker}",
        ]


GLU = Contestant("glu", "glu-bench", mixtures=True)
DENSE = Contestant("glu-dense", GLU.worker, compact=False, floats_only=True, mixtures=True)
IN_PLACE = (
    Contestant("glu-out-in", GLU.worker, "out_in", prepare=False, floats_only=True),
    Contestant("glu-in-out", GLU.worker, "in_out", prepare=False, floats_only=True),
)
# glu as its users call it.
FRONT_ENDS = (
    Contestant("glu-run", ".front_ends.glu_run"),
    Contestant("glu-library", ".front_ends.library"),
    Contestant("glu-python", ".front_ends.python"),
)
EAGER = Contestant("torch-eager", ".peers.torch_eager", floats_only=True)
# Their values of `experts_implementation`.
TRANSFORMERS_PATHS = {"transformers-eager": "eager", "transformers-grouped": "grouped_mm"}
PEERS = (
    Contestant("onednn", "glu-bench-onednn", floats_only=True),
    Contestant("onnxruntime", ".peers.onnx_runtime", "in_out"),
    Contestant("ggml", ".peers.ggml", mixtures=True),
    Contestant("openvino", ".peers.open_vino"),
    Contestant("torch-compile", ".peers.torch_compile", floats_only=True),
    EAGER,
    *(
        Contestant(
            name, ".peers.transformers_experts", floats_only=True, dense_blocks=False, mixtures=True
        )
        for name in TRANSFORMERS_PATHS
    ),
)
CONTESTANTS = (GLU, *IN_PLACE, *PEERS)

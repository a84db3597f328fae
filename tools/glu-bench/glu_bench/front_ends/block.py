"""What the front ends have in common."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from ..peers.serve import Message, block_of
from ..problem import read_floats, read_matrix
from ..quantized import read_matrices


class FrontEndBlock:
    def __init__(self, setup: Message, name: str) -> None:
        self.facts = {"version": name}
        self.setup = setup
        self.block = block_of(setup)
        self.activations: Literal["int8", "float"] = (
            "int8" if setup["round_activations"] else "float"
        )
        # The driver removes the folder of the weights.
        self.folder = Path(tempfile.mkdtemp(dir=Path(setup["weights"][0]).parent))

    def read_weights(self) -> list[npt.NDArray[Any]]:
        """The program's arguments after the first."""
        if not self.block.quantization:
            return read_floats(self.block, self.setup["weights"])
        matrices = read_matrices(self.block, self.setup["weights"])
        return [a for m in matrices for a in (m.code_bytes().view(np.int8), m.scales)]

    def call_tool(self, name: str, *flags: str) -> None:
        """On the program. A tool's error is this worker's."""
        options = [f"--activations={self.activations}", f"--target={self.setup['target']}"]
        command = [str(Path(self.setup["tools"], name)), "-", *options, *flags]
        if subprocess.run(command, input=self.setup["program"], text=True, check=False).returncode:
            sys.exit(1)

    def bind(self, path: Path, tokens: int) -> None:
        self.x = read_matrix(path, self.block.input_type, tokens, self.block.width)
        self.y = np.empty_like(self.x)

    def output(self) -> bytes:
        return self.y.tobytes()

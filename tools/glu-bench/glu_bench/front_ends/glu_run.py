"""The block through `glu-run --benchmark`, which times it by itself and so takes no turns."""

import json
from pathlib import Path

import numpy as np

from ..peers.serve import Message, serve
from .block import FrontEndBlock


class GluRunBlock(FrontEndBlock):
    def __init__(self, setup: Message) -> None:
        super().__init__(setup, "glu-run")

    def bind(self, path: Path, tokens: int) -> None:
        super().bind(path, tokens)
        arguments = [self.x, *self.read_weights()]
        inputs = [self.folder / f"{index}.npy" for index in range(len(arguments))]
        for file, argument in zip(inputs, arguments, strict=True):
            np.save(file, argument)
        output, report = self.folder / "y.npy", self.folder / "report.json"
        self.call_tool(
            "glu-run",
            *(f"--input={file}" for file in inputs),
            f"--output={output}",
            f"--benchmark={report}",
            f"--threads={self.setup['threads']}",
        )
        self.y[...] = np.load(output)
        self.median_ms: float = json.loads(report.read_text())["median_ms"]

    def run(self, copy: int) -> None:
        """The tool has done all its runs."""


if __name__ == "__main__":
    serve(GluRunBlock, timer=lambda block: [block.median_ms])

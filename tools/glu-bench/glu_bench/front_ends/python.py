"""The block through the Python package, on NumPy's arrays."""

import glu_mlir

from ..peers.serve import Message, serve
from .block import FrontEndBlock


class PythonBlock(FrontEndBlock):
    def __init__(self, setup: Message) -> None:
        super().__init__(setup, "glu_mlir")
        function = glu_mlir.compile(
            setup["program"],
            target=setup["target"],
            prepare=True,
            activations=self.activations,
            threads=setup["threads"],
        )
        weights = self.read_weights()
        self.copies = [function.bind(*weights) for _ in range(setup["copies"])]

    def run(self, copy: int) -> None:
        self.y = self.copies[copy](self.x)


if __name__ == "__main__":
    serve(PythonBlock)

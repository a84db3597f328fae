"""SwiGLU in ggml, with the graph and the weight buffers that llama.cpp would choose.

Activations are f32 in llama.cpp whatever the weights are, so the input and the result are
converted outside the timing.
"""

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ..problem import DTYPES, read_floats, read_matrix
from ..quantized import QuantizedMatrix, pad, read_whole_groups
from ..suite import GROUP_FEATURES, Block
from .ggml_library import FLOAT_TYPES, TYPES_BY_BITS, ExtraBufferTypes, InitParams, Tensor, load
from .serve import Message, block_of, serve

# Room for the tensors of any one context or graph here.
MOST_TENSORS = 16


@dataclass(frozen=True)
class Matrix:
    """What a GGUF file would hold."""

    type: int
    features: int
    rows: npt.NDArray[Any]


def from_floats(type: str, rows: npt.NDArray[Any]) -> Matrix:
    return Matrix(FLOAT_TYPES[type], rows.shape[1], rows)


def from_quantized(matrix: QuantizedMatrix) -> Matrix:
    """Each group is its scale, then its codes."""
    groups = (*matrix.scales.shape, GROUP_FEATURES)
    bits = matrix.quantization.bits
    if bits == 8:
        codes = matrix.signed_codes().view(np.uint8).reshape(groups)
    else:
        low, high = np.split(matrix.codes.reshape(groups), 2, axis=2)
        codes = (low | high << 4).astype(np.uint8, copy=False)
    rows = np.concatenate([matrix.scales[..., None].view(np.uint8), codes], axis=2)
    return Matrix(TYPES_BY_BITS[bits], matrix.codes.shape[1], rows)


def read_weights(block: Block, paths: list[str]) -> list[Matrix]:
    if block.quantization:
        return list(map(from_quantized, read_whole_groups(block, paths)))
    return [from_floats(block.type, rows) for rows in read_floats(block, paths)]


class GgmlBlock:
    def __init__(self, setup: Message) -> None:
        self.block = block_of(setup)
        if self.block.quantization and not setup["round_activations"]:
            sys.exit("ggml always rounds activations")
        path = Path(setup["tools"]).parent / "ggml" / setup["target"] / "lib" / "libggml-cpu.so"
        if not path.exists():
            sys.exit("ggml is not built")
        self.lib = lib = load(path)
        self.backend = lib.ggml_backend_cpu_init()
        lib.ggml_backend_cpu_set_n_threads(self.backend, setup["threads"])
        self.plain = lib.ggml_backend_cpu_buffer_type()
        # One allocator keeps the activations at the same, cached addresses for all copies.
        self.allocator = lib.ggml_gallocr_new(self.plain)

        matrices = read_weights(self.block, setup["weights"])
        self.features = matrices[0].features
        buffer_types = list(map(self._choose_buffer_type, matrices))
        self.copies = [
            list(map(self._load, matrices, buffer_types)) for _ in range(setup["copies"])
        ]
        self.facts = {
            "version": f"ggml {lib.ggml_version().decode()}",
            "implementation": b" ".join(map(lib.ggml_backend_buft_name, buffer_types)).decode(),
        }

    def _new_context(self) -> Any:
        size = MOST_TENSORS * self.lib.ggml_tensor_overhead()
        size += self.lib.ggml_graph_overhead_custom(MOST_TENSORS, False)
        return self.lib.ggml_init(InitParams(size, None, no_alloc=True))

    def _declare(self, context: int, matrix: Matrix) -> Any:
        return self.lib.ggml_new_tensor_2d(context, matrix.type, matrix.features, len(matrix.rows))

    def _choose_buffer_type(self, matrix: Matrix) -> Any:
        """The first of the CPU's special buffers that can multiply `matrix`, or the plain one."""
        lib = self.lib
        context = self._new_context()
        weight = self._declare(context, matrix)
        x = lib.ggml_new_tensor_2d(context, FLOAT_TYPES["f32"], matrix.features, 1)
        product = lib.ggml_mul_mat(context, weight, x)
        address = lib.ggml_backend_reg_get_proc_address(
            lib.ggml_backend_cpu_reg(), b"ggml_backend_dev_get_extra_bufts"
        )
        extras = ExtraBufferTypes(address)(lib.ggml_backend_get_device(self.backend))
        for buffer_type in itertools.takewhile(bool, extras):
            Tensor.from_address(weight).buffer = lib.ggml_backend_buft_alloc_buffer(buffer_type, 0)
            if lib.ggml_backend_supports_op(self.backend, product):
                return buffer_type
        return self.plain

    def _load(self, matrix: Matrix, buffer_type: int) -> Any:
        """A repack buffer repacks what it is given."""
        context = self._new_context()
        tensor = self._declare(context, matrix)
        if not self.lib.ggml_backend_alloc_ctx_tensors_from_buft(context, buffer_type):
            raise MemoryError
        self.lib.ggml_backend_tensor_set(tensor, matrix.rows.ctypes.data, 0, matrix.rows.nbytes)
        return tensor

    def _build_graph(self, x: int, gate: int, value: int, down: int) -> Any:
        lib = self.lib
        context = self._new_context()
        sums = (lib.ggml_mul_mat(context, weight, x) for weight in (gate, value))
        self.y = lib.ggml_mul_mat(context, down, lib.ggml_swiglu_split(context, *sums))
        graph = lib.ggml_new_graph_custom(context, MOST_TENSORS, False)
        lib.ggml_build_forward_expand(graph, self.y)
        if not lib.ggml_gallocr_alloc_graph(self.allocator, graph):
            raise MemoryError
        return graph

    def bind(self, path: Path, tokens: int) -> None:
        self.tokens = tokens
        rows = read_matrix(path, self.block.input_type, tokens, self.block.width)
        rows = pad(rows.astype(np.float32), tokens, self.features)
        x = self._load(from_floats("f32", rows), self.plain)
        self.graphs = [self._build_graph(x, *weights) for weights in self.copies]

    def run(self, copy: int) -> None:
        if self.lib.ggml_backend_graph_compute(self.backend, self.graphs[copy]):
            sys.exit("ggml could not compute the graph")

    def output(self) -> bytes:
        y = np.empty((self.tokens, self.block.width), np.float32)
        self.lib.ggml_backend_tensor_get(self.y, y.ctypes.data, 0, y.nbytes)
        return y.astype(DTYPES[self.block.input_type]).tobytes()


if __name__ == "__main__":
    serve(GgmlBlock)

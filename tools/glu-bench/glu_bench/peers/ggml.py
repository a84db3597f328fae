"""SwiGLU in ggml, with the graph and the weight buffers that llama.cpp would choose.

Activations are f32 in llama.cpp whatever the weights are, so the input and the result are
converted outside the timing.
"""

import functools
import itertools
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ..problem import DTYPES, read_floats, read_matrix, stack_experts
from ..quantized import QuantizedMatrix, pad, read_matrices, read_whole_groups
from ..suite import ELEMENT_BYTES, GROUP_FEATURES
from .ggml_library import (
    FLOAT_TYPES,
    I32,
    TYPES_BY_BITS,
    ExtraBufferTypes,
    InitParams,
    Tensor,
    load,
)
from .serve import Message, block_of, serve

# Room for the tensors of any one context or graph here, besides two for each chosen expert.
MOST_TENSORS = 16


@dataclass(frozen=True)
class Matrix:
    """What a GGUF file would hold."""

    type: int
    features: int
    rows: npt.NDArray[Any]
    """[row, element or byte], or a stack of such."""

    def stacked(self, experts: int) -> "Matrix":
        return Matrix(self.type, self.features, stack_experts(self.rows, experts))


def from_floats(type: str, rows: npt.NDArray[Any]) -> Matrix:
    return Matrix(FLOAT_TYPES[type], rows.shape[-1], rows)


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
    return Matrix(TYPES_BY_BITS[bits], matrix.codes.shape[1], rows.reshape(len(rows), -1))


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

        self.most_tensors = MOST_TENSORS + 2 * self.block.choices

        self.features = 0
        self.copies: list[list[int]] = [[] for _ in range(setup["copies"])]
        buffer_types = []
        for matrix in self._read_weights(setup["weights"]):
            self.features = self.features or matrix.features
            buffer_types.append(self._choose_buffer_type(matrix))
            for weights in self.copies:
                weights.append(self._load(matrix, buffer_types[-1]))
        self.facts = {
            "version": f"ggml {lib.ggml_version().decode()}",
            "implementation": b" ".join(map(lib.ggml_backend_buft_name, buffer_types)).decode(),
        }

    def _read_weights(self, paths: list[str]) -> Iterable[Matrix]:
        if self.block.quantization:
            return map(from_quantized, read_whole_groups(self.block, paths))
        return [from_floats(self.block.type, rows) for rows in read_floats(self.block, paths)]

    def _new_context(self) -> Any:
        size = self.most_tensors * self.lib.ggml_tensor_overhead()
        size += self.lib.ggml_graph_overhead_custom(self.most_tensors, False)
        return self.lib.ggml_init(InitParams(size, None, no_alloc=True))

    def _declare(self, context: int, matrix: Matrix) -> Any:
        *_, stack, rows, _ = (1, *matrix.rows.shape)
        return self.lib.ggml_new_tensor_3d(context, matrix.type, matrix.features, rows, stack)

    def _multiply_one_token(self, context: int, weight: int, x: int) -> Any:
        return self.lib.ggml_mul_mat(context, weight, x)

    def _choose_buffer_type(self, matrix: Matrix) -> Any:
        """The first of the CPU's special buffers that can multiply `matrix`, or the plain one."""
        lib = self.lib
        context = self._new_context()
        weight = self._declare(context, matrix)
        x = lib.ggml_new_tensor_3d(context, FLOAT_TYPES["f32"], matrix.features, 1, 1)
        product = self._multiply_one_token(context, weight, x)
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

    def _build_result(self, context: int, gate: int, value: int, down: int) -> Any:
        lib = self.lib
        sums = (lib.ggml_mul_mat(context, weight, self.x) for weight in (gate, value))
        return lib.ggml_mul_mat(context, down, lib.ggml_swiglu_split(context, *sums))

    def _build_graph(self, weights: list[int]) -> Any:
        lib = self.lib
        context = self._new_context()
        self.y = self._build_result(context, *weights)
        graph = lib.ggml_new_graph_custom(context, self.most_tensors, False)
        lib.ggml_build_forward_expand(graph, self.y)
        if not lib.ggml_gallocr_alloc_graph(self.allocator, graph):
            raise MemoryError
        return graph

    def _load_inputs(self, rows: npt.NDArray[np.float32]) -> None:
        self.x = self._load(from_floats("f32", rows), self.plain)

    def bind(self, path: Path, tokens: int) -> None:
        self.tokens = tokens
        rows = read_matrix(path, self.block.input_type, tokens, self.block.width)
        self._load_inputs(pad(rows.astype(np.float32), tokens, self.features))
        self.graphs = list(map(self._build_graph, self.copies))

    def run(self, copy: int) -> None:
        if self.lib.ggml_backend_graph_compute(self.backend, self.graphs[copy]):
            sys.exit("ggml could not compute the graph")

    def output(self) -> bytes:
        y = np.empty((self.tokens, self.block.width), np.float32)
        self.lib.ggml_backend_tensor_get(self.y, y.ctypes.data, 0, y.nbytes)
        return y.astype(DTYPES[self.block.input_type]).tobytes()


class GgmlMixture(GgmlBlock):
    """As llama.cpp's `build_moe_ffn`, from after the router."""

    def _read_weights(self, paths: list[str]) -> Iterable[Matrix]:
        block = self.block
        if not block.quantization:
            matrices = super()._read_weights(paths)
        elif block.width % GROUP_FEATURES or block.hidden % GROUP_FEATURES:
            sys.exit(f"ggml needs sizes that are multiples of {GROUP_FEATURES}")
        else:
            matrices = map(from_quantized, read_matrices(block, paths))
        return (matrix.stacked(block.experts) for matrix in matrices)

    def _multiply_one_token(self, context: int, weight: int, x: int) -> Any:
        experts = self.lib.ggml_new_tensor_3d(context, I32, 1, 1, 1)
        return self.lib.ggml_mul_mat_id(context, weight, x, experts)

    def _load_inputs(self, rows: npt.NDArray[np.float32]) -> None:
        super()._load_inputs(rows[:, None])
        choices = np.zeros((self.tokens, self.block.choices), np.int32)
        self.experts = self._load(Matrix(I32, self.block.choices, choices), self.plain)
        self.weights = self._load(from_floats("f32", choices[..., None]), self.plain)

    def _build_result(self, context: int, gate: int, value: int, down: int) -> Any:
        lib, block = self.lib, self.block

        def project(weight: int, x: int) -> Any:
            return lib.ggml_mul_mat_id(context, weight, x, self.experts)

        hidden = lib.ggml_swiglu_split(context, project(gate, self.x), project(value, self.x))
        weighted = lib.ggml_mul(context, project(down, hidden), self.weights)
        row_bytes = block.width * ELEMENT_BYTES["f32"]
        token_bytes = block.choices * row_bytes
        terms = [
            lib.ggml_view_2d(context, weighted, block.width, self.tokens, token_bytes, offset)
            for offset in range(0, token_bytes, row_bytes)
        ]
        return functools.reduce(functools.partial(lib.ggml_add, context), terms)

    def route(self, experts: npt.NDArray[np.int64], weights: npt.NDArray[np.float32]) -> None:
        for tensor, values in [(self.experts, experts.astype(np.int32)), (self.weights, weights)]:
            self.lib.ggml_backend_tensor_set(tensor, values.ctypes.data, 0, values.nbytes)


if __name__ == "__main__":
    serve(lambda setup: GgmlMixture(setup) if setup["experts"] else GgmlBlock(setup))

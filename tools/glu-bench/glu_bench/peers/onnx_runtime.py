"""SwiGLU in ONNX Runtime, with all graph optimisations and prepacked constant weights."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ..contestants import NATIVE
from ..problem import read_matrix
from ..quantized import read_matrices, whole_groups
from ..suite import GROUP_FEATURES, Block
from .serve import Message, block_of, serve

ELEMENT_TYPES = {"f32": TensorProto.FLOAT, "bf16": TensorProto.BFLOAT16, "f16": TensorProto.FLOAT16}
# The values of MatMulNBits' accuracy_level.
ACCURACY_LEVELS = {"f32": 1, "int8": 4}

# The input, weight and result of each product.
PRODUCTS = (("x", "gate", "g"), ("x", "value", "v"), ("h", "down", "y"))
Products = tuple[list[NodeProto], list[TensorProto]]


def float_products(block: Block, paths: list[str]) -> Products:
    """The [in, out] weight files are the model's external data."""
    nodes, weights = [], []
    shapes = block.weight_shapes("in_out")
    for (x, name, y), shape, path in zip(PRODUCTS, shapes, paths, strict=True):
        weight = TensorProto(name=name, data_type=ELEMENT_TYPES[block.type], dims=shape)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=Path(path).name)
        weights.append(weight)
        nodes.append(helper.make_node("MatMul", [x, name], [y]))
    return nodes, weights


def quantized_products(block: Block, paths: list[str]) -> Products:
    nodes, weights = [], []
    for (x, name, y), matrix in zip(PRODUCTS, read_matrices(block, paths), strict=True):
        units, features = matrix.codes.shape
        codes = matrix.padded(units, whole_groups(features)).code_bytes()
        weights += [
            numpy_helper.from_array(codes.reshape(*matrix.scales.shape, -1), name),
            # They must have the input's type.
            numpy_helper.from_array(matrix.scales.astype(np.float32), f"{name}_scales"),
        ]
        node = helper.make_node(
            "MatMulNBits",
            [x, name, f"{name}_scales"],
            [y],
            domain="com.microsoft",
            K=features,
            N=units,
            bits=matrix.quantization.bits,
            block_size=GROUP_FEATURES,
            accuracy_level=ACCURACY_LEVELS[block.operand_type],
        )
        nodes.append(node)
    return nodes, weights


def write_model(block: Block, paths: list[str]) -> Path:
    """Writes a model beside the weight files."""
    products = quantized_products if block.quantization else float_products
    (gate, value, down), weights = products(block, paths)
    nodes = [
        gate,
        value,
        helper.make_node("Sigmoid", ["g"], ["s"]),
        helper.make_node("Mul", ["g", "s"], ["a"]),
        helper.make_node("Mul", ["a", "v"], ["h"]),
        down,
    ]
    element = ELEMENT_TYPES[block.input_type]
    x, y = (helper.make_tensor_value_info(name, element, ["tokens", block.width]) for name in "xy")
    graph = helper.make_graph(nodes, "swiglu", [x], [y], weights)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    path = Path(paths[0]).with_name("swiglu.onnx")
    path.write_bytes(model.SerializeToString())
    return path


class OnnxBlock:
    def __init__(self, setup: Message) -> None:
        if setup["target"] != NATIVE:
            sys.exit("ONNX Runtime has no switch that holds it to AVX2")
        self.facts = {"version": f"ONNX Runtime {onnxruntime.__version__}"}
        self.block = block_of(setup)
        self.element = ELEMENT_TYPES[self.block.input_type]
        # Each copy is a session. With a pool each, the idle ones would spin on the cores.
        onnxruntime.set_global_thread_pool_sizes(setup["threads"], 1)
        options = onnxruntime.SessionOptions()
        options.use_per_session_threads = False
        # One arena keeps the activations at the same, cached addresses for all copies.
        cpu = onnxruntime.OrtMemoryInfo(
            "Cpu",
            onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR,
            0,
            onnxruntime.OrtMemType.DEFAULT,
        )
        onnxruntime.create_and_register_allocator(cpu, onnxruntime.OrtArenaCfg({}))
        options.add_session_config_entry("session.use_env_allocators", "1")
        model = write_model(self.block, setup["weights"])
        self.sessions = [
            onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            for _ in range(setup["copies"])
        ]

    def bind(self, path: Path, tokens: int) -> None:
        self.x = read_matrix(path, self.block.input_type, tokens, self.block.width)
        self.y = np.empty_like(self.x)
        self.bindings = [session.io_binding() for session in self.sessions]
        for binding in self.bindings:
            binding.bind_input("x", "cpu", 0, self.element, self.x.shape, self.x.ctypes.data)
            binding.bind_output("y", "cpu", 0, self.element, self.y.shape, self.y.ctypes.data)

    def run(self, copy: int) -> None:
        self.sessions[copy].run_with_iobinding(self.bindings[copy])

    def output(self) -> bytes:
        return self.y.tobytes()


if __name__ == "__main__":
    serve(OnnxBlock)

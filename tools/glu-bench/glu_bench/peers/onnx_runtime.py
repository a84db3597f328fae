"""SwiGLU in ONNX Runtime, with all graph optimisations and prepacked constant weights."""

from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from .serve import Message, serve

ELEMENT_TYPES = {"f32": TensorProto.FLOAT, "bf16": TensorProto.BFLOAT16, "f16": TensorProto.FLOAT16}


def write_model(setup: Message) -> Path:
    """Writes a model beside the [in, out] weight files, which are its external data."""
    width, hidden = setup["width"], setup["hidden"]
    element = ELEMENT_TYPES[setup["type"]]
    paths = [Path(path) for path in setup["weights"]]
    shapes = {"gate": (width, hidden), "value": (width, hidden), "down": (hidden, width)}
    weights = []
    for (name, shape), path in zip(shapes.items(), paths, strict=True):
        weight = TensorProto(name=name, data_type=element, dims=shape)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=path.name)
        weights.append(weight)
    nodes = [
        helper.make_node("MatMul", ["x", "gate"], ["g"]),
        helper.make_node("MatMul", ["x", "value"], ["v"]),
        helper.make_node("Sigmoid", ["g"], ["s"]),
        helper.make_node("Mul", ["g", "s"], ["a"]),
        helper.make_node("Mul", ["a", "v"], ["h"]),
        helper.make_node("MatMul", ["h", "down"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, element, ["tokens", width]) for name in "xy")
    graph = helper.make_graph(nodes, "swiglu", [x], [y], weights)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    path = paths[0].with_name("swiglu.onnx")
    path.write_bytes(model.SerializeToString())
    return path


class OnnxBlock:
    def __init__(self, setup: Message) -> None:
        self.facts = {"version": f"ONNX Runtime {onnxruntime.__version__}"}
        self.element = ELEMENT_TYPES[setup["type"]]
        self.width = setup["width"]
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
        model = write_model(setup)
        self.sessions = [
            onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            for _ in range(setup["copies"])
        ]

    def bind(self, path: Path, tokens: int) -> None:
        dtype = helper.tensor_dtype_to_np_dtype(self.element)
        self.x = np.fromfile(path, dtype, tokens * self.width).reshape(tokens, self.width)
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

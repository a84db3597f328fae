"""SwiGLU in OpenVINO, set for latency, with constant weights and any number of tokens.

Quantized weights are spelled as its weight compression spells them. Where their activations may
be rounded, it can round them to int8 or to bf16, and the faster is kept for each token count.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ..problem import read_matrix
from ..quantized import QuantizedMatrix, pad, read_whole_groups, whole_groups
from ..suite import GROUP_FEATURES, Block
from .serve import Message, block_of, choose_fastest, serve

# Importing the model converter sends telemetry, and `openvino` goes without it if that fails.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

FLOAT_TYPES = {"f32": ov.Type.f32, "bf16": ov.Type.bf16, "f16": ov.Type.f16}
CODE_TYPES = {4: ov.Type.u4, 8: ov.Type.u8}

Weight = QuantizedMatrix | npt.NDArray[Any]


def to_tensor(array: npt.NDArray[Any], type: Any, shape: tuple[int, ...]) -> Any:
    """A copy of the bytes of `array`, in memory that OpenVINO has aligned."""
    tensor = ov.Tensor(type, list(shape))
    tensor.data.reshape(-1).view(np.uint8)[:] = array.reshape(-1).view(np.uint8)
    return tensor


def constant(weight: Weight, type: Any) -> Any:
    if not isinstance(weight, QuantizedMatrix):
        return ov.op.Constant(to_tensor(weight, type, weight.shape))
    code_type = CODE_TYPES[weight.quantization.bits]
    groups = (*weight.scales.shape, GROUP_FEATURES)
    codes = ov.op.Constant(to_tensor(weight.code_bytes(), code_type, groups))
    zero = ov.op.Constant(code_type, ov.Shape([]), [weight.quantization.zero])
    numbers = ops.subtract(ops.convert(codes, type), ops.convert(zero, type))
    scales = ops.constant(weight.scales[..., None].astype(np.float32))
    return ops.reshape(ops.multiply(numbers, scales), list(weight.codes.shape), special_zero=False)


def build_model(weights: list[Weight], features: int, type: Any) -> Any:
    gate, value, down = (constant(weight, type) for weight in weights)
    x = ops.parameter([-1, features], type)
    gates, values = (ops.matmul(x, weight, False, True) for weight in (gate, value))
    hidden = ops.multiply(ops.swish(gates, ops.constant(1.0, type)), values)
    return ov.Model([ops.matmul(hidden, down, False, True)], [x])


def list_precisions(block: Block) -> dict[str, Message]:
    def precision(type: str, group: int = 0) -> Message:
        return {"INFERENCE_PRECISION_HINT": type, "DYNAMIC_QUANTIZATION_GROUP_SIZE": str(group)}

    if block.operand_type == "int8":
        return {"int8": precision("f32", GROUP_FEATURES), "bf16": precision("bf16")}
    return {block.input_type: precision(block.input_type)}


class Requests:
    """One compiled model for each copy of the weights."""

    def __init__(self, name: str, models: list[Any]) -> None:
        self.name = name
        self.requests = [model.create_infer_request() for model in models]

    def run(self, copy: int) -> None:
        # Not InferRequest.infer, which sorts its arguments and wraps its results in Python.
        ov._pyopenvino.InferRequest.infer(self.requests[copy], {}, True, False)


class OpenVinoBlock:
    def __init__(self, setup: Message) -> None:
        self.facts = {"version": f"OpenVINO {ov.__version__.partition('-')[0]}"}
        self.block = block = block_of(setup)
        self.type = FLOAT_TYPES[block.input_type]
        self.copy_count = setup["copies"]
        weights: list[Weight]
        if block.quantization:
            weights = [*read_whole_groups(block, setup["weights"])]
            self.features = whole_groups(block.width)
        else:
            files = zip(setup["weights"], block.weight_shapes("out_in"), strict=True)
            weights = [read_matrix(path, block.type, *shape) for path, shape in files]
            self.features = block.width

        core = ov.Core()
        core.set_property(
            "CPU",
            {
                "PERFORMANCE_HINT": "LATENCY",
                "INFERENCE_NUM_THREADS": setup["threads"],
                "ENABLE_HYPER_THREADING": True,
            },
        )

        def compile_copy(precision: Message) -> Any:
            model = build_model(weights, self.features, self.type)
            return core.compile_model(model, "CPU", precision)

        self.candidates = [
            Requests(name, [compile_copy(precision) for _ in range(self.copy_count)])
            for name, precision in list_precisions(block).items()
        ]

    def bind(self, path: Path, tokens: int) -> None:
        rows = read_matrix(path, self.block.input_type, tokens, self.block.width)
        x = to_tensor(pad(rows, tokens, self.features), self.type, (tokens, self.features))
        self.y = ov.Tensor(self.type, list(rows.shape))
        for candidate in self.candidates:
            for copy, request in enumerate(candidate.requests):
                request.set_input_tensor(x)
                request.set_output_tensor(self.y)
                # The first run at a size packs the weights and compiles kernels.
                candidate.run(copy)
        self.fastest = choose_fastest(self.candidates, self.copy_count)
        self.facts["implementation"] = self.fastest.name

    def run(self, copy: int) -> None:
        self.fastest.run(copy)

    def output(self) -> bytes:
        return bytes(self.y.data.tobytes())


if __name__ == "__main__":
    serve(OpenVinoBlock)

"""SwiGLU in OpenVINO, set for latency, with constant weights and any number of tokens.

Quantized weights are spelled as its weight compression spells them.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ..contestants import NATIVE
from ..problem import read_floats, read_matrix
from ..quantized import QuantizedMatrix, pad, read_whole_groups, whole_groups
from ..suite import GROUP_FEATURES
from .serve import Message, block_of, serve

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


def build_model(weights: Sequence[Weight], features: int, type: Any) -> Any:
    gate, value, down = (constant(weight, type) for weight in weights)
    x = ops.parameter([-1, features], type)
    gates, values = (ops.matmul(x, weight, False, True) for weight in (gate, value))
    hidden = ops.multiply(ops.swish(gates, ops.constant(1.0, type)), values)
    return ov.Model([ops.matmul(hidden, down, False, True)], [x])


class OpenVinoBlock:
    def __init__(self, setup: Message) -> None:
        self.facts = {"version": f"OpenVINO {ov.__version__.partition('-')[0]}"}
        self.block = block = block_of(setup)
        self.type = FLOAT_TYPES[block.input_type]
        read = read_whole_groups if block.quantization else read_floats
        weights = read(block, setup["weights"])
        self.features = whole_groups(block.width) if block.quantization else block.width
        # Its int8 products need VNNI: held to AVX2, it fails to compile a model that asks for them.
        rounds = setup["round_activations"] and setup["target"] == NATIVE
        properties = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": setup["threads"],
            "ENABLE_HYPER_THREADING": True,
            # Each copy is a model. This gives them one pool of threads, as a model's layers have.
            "EXCLUSIVE_ASYNC_REQUESTS": True,
            "INFERENCE_PRECISION_HINT": block.input_type,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": str(GROUP_FEATURES * rounds),
        }
        core = ov.Core()
        model = build_model(weights, self.features, self.type)
        # Importing is several times as quick as compiling again.
        exported = core.compile_model(model, "CPU", properties).export_model()
        self.requests = [
            core.import_model(exported, "CPU", properties).create_infer_request()
            for _ in range(setup["copies"])
        ]

    def bind(self, path: Path, tokens: int) -> None:
        rows = read_matrix(path, self.block.input_type, tokens, self.block.width)
        x = to_tensor(pad(rows, tokens, self.features), self.type, (tokens, self.features))
        self.y = ov.Tensor(self.type, list(rows.shape))
        for request in self.requests:
            request.set_input_tensor(x)
            request.set_output_tensor(self.y)

    def run(self, copy: int) -> None:
        # The public method also sorts its arguments and wraps its results, in Python.
        ov._pyopenvino.InferRequest.infer(
            self.requests[copy], {}, share_outputs=True, decode_strings=False
        )

    def output(self) -> bytes:
        return bytes(self.y.data.tobytes())


if __name__ == "__main__":
    serve(OpenVinoBlock)

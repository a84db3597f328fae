"""The SwiGLU block of the docs at other sizes, for tests of the Python package."""

from pathlib import Path

import ml_dtypes
import numpy as np
from support.runner import TOLERANCES

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
EXAMPLE = Path(__file__).parents[2] / "docs/examples/swiglu.mlir"


def program(element="f32", width=24, units=40):
    text = EXAMPLE.read_text().replace("576x", "Wx").replace("1536x", "Ux")
    return text.replace("Wx", f"{width}x").replace("Ux", f"{units}x").replace("f32", element)


def arguments(element="f32", tokens=5, width=24, units=40, seed=0):
    random = np.random.default_rng(seed)
    shapes = [(tokens, width), (units, width), (units, width), (width, units)]
    return [(random.standard_normal(shape) / 3).astype(DTYPES[element]) for shape in shapes]


def check(result, arrays, element="f32"):
    x, gate, value, down = (array.astype(np.float64) for array in arrays)
    gated = x @ gate.T
    wanted = (gated / (1 + np.exp(-gated)) * (x @ value.T)) @ down.T
    result = np.asarray(result, np.float64)
    assert result.shape == wanted.shape, (result.shape, wanted.shape)
    error = np.linalg.norm(result - wanted)
    assert error <= TOLERANCES[element] * np.linalg.norm(wanted), error

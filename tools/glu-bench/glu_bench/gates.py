"""The activations, each as MLIR for the compiler and as NumPy for the reference."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Gate:
    name: str
    ops: str
    """Scalar ops from %g to %a, one a line, without their types. Empty for the identity."""
    reference: Callable[[Array], Array]


def sigmoid(g: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-g)))


def sigmoid_ops(operand: str, result: str) -> str:
    return f"""
        %one = arith.constant 1.0
        %negated = arith.negf {operand}
        %exp = math.exp %negated
        %denominator = arith.addf %exp, %one
        {result} = arith.divf %one, %denominator
    """


def gelu_ops(curve_ops: str) -> str:
    """g/2 * (1 + %curve)."""
    return f"""
        {curve_ops}
        %one = arith.constant 1.0
        %half = arith.constant 0.5
        %shifted = arith.addf %curve, %one
        %weight = arith.mulf %shifted, %half
        %a = arith.mulf %g, %weight
    """


SWIGLU = Gate(
    "SwiGLU", sigmoid_ops("%g", "%s") + "%a = arith.mulf %s, %g", lambda g: g * sigmoid(g)
)

OTHER_GATES = (
    Gate("GLU", sigmoid_ops("%g", "%a"), sigmoid),
    Gate("Bilinear", "", lambda g: g),
    Gate(
        "ReGLU",
        """
        %zero = arith.constant 0.0
        %a = arith.maximumf %g, %zero
        """,
        lambda g: np.maximum(g, 0),
    ),
    Gate(
        "GeGLU erf",
        gelu_ops(f"""
        %root = arith.constant {math.sqrt(2)}
        %scaled = arith.divf %g, %root
        %curve = math.erf %scaled
        """),
        lambda g: g / 2 * (1 + np.vectorize(math.erf)(g / math.sqrt(2))),
    ),
    Gate(
        "GeGLU tanh",
        gelu_ops(f"""
        %coefficient = arith.constant 0.044715
        %root = arith.constant {math.sqrt(2 / math.pi)}
        %square = arith.mulf %g, %g
        %cube = arith.mulf %square, %g
        %term = arith.mulf %cube, %coefficient
        %sum = arith.addf %g, %term
        %scaled = arith.mulf %sum, %root
        %curve = math.tanh %scaled
        """),
        lambda g: g / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (g + 0.044715 * g**3))),
    ),
    Gate(
        "Swish 1.702",
        f"""
        %beta = arith.constant 1.702
        %scaled = arith.mulf %g, %beta
        {sigmoid_ops("%scaled", "%s")}
        %a = arith.mulf %s, %g
        """,
        lambda g: g * sigmoid(1.702 * g),
    ),
    # No model uses this one, so the compiler cannot have a name for it.
    Gate(
        "Made up",
        """
        %one = arith.constant 1.0
        %tanh = math.tanh %g
        %numerator = arith.mulf %g, %tanh
        %magnitude = math.absf %g
        %denominator = arith.addf %magnitude, %one
        %a = arith.divf %numerator, %denominator
        """,
        lambda g: g * np.tanh(g) / (np.abs(g) + 1),
    ),
)

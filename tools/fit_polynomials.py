"""Prints the coefficients of lib/Conversion/MathToArith/Functions.cpp, lowest power first."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
erfc = np.vectorize(math.erfc)


def fit(
    name: str,
    function: Callable[[Array], Array],
    weight: Callable[[Array], Array],
    interval: tuple[float, float],
    degree: int,
    denominator_degree: int = 0,
) -> None:
    """Minimises the largest weighted error by reweighted least squares (Lawson's method).

    Coefficients are rounded to f32 one at a time, so that later ones make up for the rounding.
    """
    x = np.interp(np.cos(np.linspace(0.001, 3.14, 2000)), (-1, 1), interval)
    y, weights = function(x), weight(x)
    numerator = np.vander(x, degree + 1, increasing=True)
    denominator = np.vander(x, denominator_degree + 1, increasing=True)[:, 1:]
    basis = np.hstack([numerator, -y[:, None] * denominator])
    coefficients = np.zeros(basis.shape[1])
    for fixed in range(len(coefficients)):
        rest = y - basis[:, :fixed] @ coefficients[:fixed]
        emphasis = np.ones_like(x)
        for _ in range(100):
            scale = weights / (1 + denominator @ coefficients[degree + 1 :])
            rows = scale * np.sqrt(emphasis)
            system = basis[:, fixed:] * rows[:, None]
            norms = np.linalg.norm(system, axis=0)
            coefficients[fixed:] = np.linalg.lstsq(system / norms, rest * rows)[0] / norms
            error = abs((basis @ coefficients - y) * scale)
            emphasis *= error / (emphasis @ error)
        coefficients[fixed] = np.float32(coefficients[fixed])
    texts = [f"{np.float32(c)!s}f" for c in coefficients]
    if denominator_degree:
        texts.insert(degree + 1, "over 1")
    print(f"{name}, off by {error.max():.1e}: {', '.join(texts)}")


def normal_tail_factor(x: Array) -> Array:
    return np.asarray(erfc(x / math.sqrt(2)) / 2 * np.exp(x * x / 2))


def main() -> None:
    fit(
        "kExpm1",
        lambda r: (np.expm1(r) - r) / r**2,
        lambda r: abs(r**2 / np.expm1(r)),
        (-0.3467, 0.3467),
        degree=4,
    )
    fit(
        "kLog1p",
        lambda f: (np.log1p(f) - f) / f**2,
        lambda f: abs(f**2 / np.log1p(f)),
        (math.sqrt(0.5) - 1, math.sqrt(2) - 1),
        degree=7,
    )
    fit(
        "kLogErfc",
        lambda a: np.log(erfc(a)) / a,
        lambda a: a * erfc(a) / (1 - erfc(a)),
        (0, 4),
        degree=8,
    )
    fit(
        "kTailNumerator and kTailDenominator",
        normal_tail_factor,
        lambda a: 1 / normal_tail_factor(a),
        (0, 14.5),
        degree=4,
        denominator_degree=5,
    )


if __name__ == "__main__":
    main()

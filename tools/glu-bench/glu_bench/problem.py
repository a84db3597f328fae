"""A block's sizes and type, its seeded data in files, and its result in float64."""

import math
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from .gates import Array, Gate
from .program import WEIGHT_NAMES
from .quantized import QuantizedMatrix
from .routing import Routings
from .suite import Block, Orientation, Quantization, Shape
from .trained import tile_layers

DTYPES: dict[str, Any] = {"f32": np.float32, "bf16": ml_dtypes.bfloat16, "f16": np.float16}


def project(x: Array, weight: npt.NDArray[Any]) -> Array:
    """x @ weight.T in float64, with only a slice of the weight widened at a time."""
    slices = np.array_split(weight, math.ceil(len(weight) / 256))
    return np.hstack([x @ rows.astype(np.float64).T for rows in slices])


def read_matrix(path: Path | str, type: str, rows: int, columns: int) -> npt.NDArray[Any]:
    return np.fromfile(path, DTYPES[type], rows * columns).reshape(rows, columns)


def read_floats(block: Block, paths: list[str]) -> list[npt.NDArray[Any]]:
    """The gate, value and down matrix, from their [out, in] files."""
    files = zip(paths, block.file_shapes(), strict=True)
    return [read_matrix(path, block.stored_type, *shape) for path, shape in files]


def stack_experts(rows: npt.NDArray[Any], experts: int) -> npt.NDArray[Any]:
    """The [experts, out, in] that the rows of a mixture's file stand for."""
    units = len(rows) - experts + 1
    return np.stack([rows[expert : expert + units] for expert in range(experts)])


def sample_rows(tokens: int) -> list[int]:
    return sorted({0, tokens // 3, tokens // 2, tokens - 1})


class Problem:
    """The files hold bare elements, row by row. An input is the first rows of one file."""

    def __init__(
        self, block: Block, token_counts: tuple[int, ...], folder: Path, trained: bool = False
    ) -> None:
        self.block = block
        self.folder = folder
        self.input_path = folder / "input"
        self._rows = sorted({row for tokens in token_counts for row in sample_rows(tokens)})
        self._expected: dict[Gate, Array] = {}
        random = np.random.default_rng(0)

        def normal(shape: Shape, deviation: float) -> npt.NDArray[np.float32]:
            values = random.standard_normal(shape, dtype=np.float32)
            values *= deviation
            return values

        def make_weight(name: str, shape: Shape) -> npt.NDArray[Any]:
            # Scaled so that the activation sees values of about 1, as in a trained model.
            deviation = shape[1] ** -0.5
            values = tile_layers(name, shape, deviation) if trained else normal(shape, deviation)
            value_type = "bf16" if block.has_bf16_values else block.input_type
            values = values.astype(DTYPES[value_type], copy=False)
            return values.astype(DTYPES[block.input_type], copy=False)

        self._weights = {
            name: make_weight(name, shape)
            for name, shape in zip(WEIGHT_NAMES, block.file_shapes(), strict=True)
        }
        if quantization := block.quantization:
            self._quantized_paths = [
                path for name in self._weights for path in self._quantize(name, quantization)
            ]
        x = normal((max(token_counts), block.width), 1).astype(DTYPES[block.input_type])
        self.input_path.write_bytes(x.tobytes())
        sample = x[self._rows].astype(np.float64)
        self._gate_sums = project(sample, self._weights["gate"])
        self._value_sums = project(sample, self._weights["value"])

    def _quantize(self, name: str, quantization: Quantization) -> list[Path]:
        """Writes a weight's codes and scales, and replaces it by what they mean."""
        matrix = QuantizedMatrix.nearest(self._weights[name], quantization)
        self._weights[name] = matrix.decode()
        codes, scales = self.folder / f"{name}.codes", self.folder / f"{name}.scales"
        codes.write_bytes(matrix.code_bytes().tobytes())
        scales.write_bytes(matrix.scales.tobytes())
        return [codes, scales]

    def weight_paths(self, orientation: Orientation) -> list[Path]:
        """Quantized weights are [out, in] for everybody."""
        if self.block.quantization:
            return self._quantized_paths
        paths = [self.folder / f"{name}.{orientation}" for name in self._weights]
        for path, weight in zip(paths, self._weights.values(), strict=True):
            if not path.exists():
                np.ascontiguousarray(weight if orientation == "out_in" else weight.T).tofile(path)
        return paths

    def expected(self, tokens: int, gate: Gate) -> Array:
        """The `sample_rows` of a dense block's result."""
        if gate not in self._expected:
            hidden = gate.reference(self._gate_sums) * self._value_sums
            self._expected[gate] = project(hidden, self._weights["down"])
        return self._expected[gate][[self._rows.index(row) for row in sample_rows(tokens)]]

    def expected_mixture(self, routings: Routings, index: int, gate: Gate) -> Array:
        """The `sample_rows` of a mixture's result with one of the routings."""
        rows = sample_rows(len(routings.weights))
        experts = routings.experts[index, rows, :, None]

        def select(sums: Array, units: int) -> Array:
            """From [row, choice, row of the file] to the units of the chosen experts."""
            return np.take_along_axis(sums, experts + np.arange(units), axis=2)

        hidden = gate.reference(self._gate_sums) * self._value_sums
        hidden = select(hidden[[self._rows.index(row) for row in rows], None], self.block.hidden)
        sums = project(hidden.reshape(-1, self.block.hidden), self._weights["down"])
        results = select(sums.reshape(*hidden.shape[:2], -1), self.block.width)
        return np.asarray((results * routings.weights[rows, :, None]).sum(axis=1))

    def error(self, output: Path, tokens: int, expected: Array) -> float:
        """The normwise error on the `sample_rows`; infinite if any row is not finite."""
        actual = read_matrix(output, self.block.input_type, tokens, self.block.width)
        if not np.isfinite(actual).all():
            return math.inf
        difference = actual[sample_rows(tokens)].astype(np.float64) - expected
        # Not np.linalg.norm: it would wake the threads of NumPy's BLAS between two timings.
        return math.sqrt(np.square(difference).sum() / np.square(expected).sum())

"""Writes MLIR text, and computes in float64 NumPy what that text means, side by side."""

import itertools
import math
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

DTYPES = {"f32": np.float32, "bf16": ml_dtypes.bfloat16, "f16": np.float16}

erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


MEANINGS = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "math.absf": np.abs,
    "math.erf": erf,
    "math.exp": np.exp,
    "math.expm1": np.expm1,
    "math.log1p": np.log1p,
    "math.powf": np.power,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.sin": np.sin,
    "math.tanh": np.tanh,
    "glu.sigmoid": sigmoid,
    "glu.swish": lambda x: x * sigmoid(x),
    "glu.gelu": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    "glu.gelu_tanh": lambda x: (
        x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    ),
}


def round_to(element, values):
    return np.asarray(values).astype(DTYPES[element]).astype(np.float64)


@dataclass(frozen=True)
class Value:
    """A tensor whose axes are named by letters, or, with `axes` None, a scalar.

    A scalar in a region stands for all of its values at once, so its `data` is an array too.
    """

    program: "Program"
    name: str
    element: str
    data: np.ndarray
    axes: str | None = None

    @property
    def type(self):
        if self.axes is None:
            return self.element
        return self.program.tensor_type(self.axes, self.element)

    def __str__(self):
        return f"{self.name} : {self.type}"

    def spread(self, axes):
        """The data, transposed and ready to broadcast along `axes`."""
        if self.axes is None:
            return self.data
        ordered = np.einsum(f"{self.axes}->{''.join(a for a in axes if a in self.axes)}", self.data)
        return np.expand_dims(ordered, [i for i, a in enumerate(axes) if a not in self.axes])

    def apply(self, op, *others):
        return self.program.apply(op, self, *others)

    def to(self, element):
        """A cast. The reference does not round, since fusion may drop a rounding."""
        if element == self.element:
            return self
        if "f32" not in (element, self.element):
            return self.to("f32").to(element)
        op = "arith.extf" if element == "f32" else "arith.truncf"
        return self.program.elementwise(op, [self], element, np.copy, f" to {element}")

    def __add__(self, other):
        return self.apply("arith.addf", other)

    def __sub__(self, other):
        return self.apply("arith.subf", other)

    def __mul__(self, other):
        return self.apply("arith.mulf", other)

    def __truediv__(self, other):
        return self.apply("arith.divf", other)

    def __rtruediv__(self, other):
        return self.program.constant(other, self.element) / self

    def __neg__(self):
        return self.apply("arith.negf")


class Program:
    """One function. Axes in `dynamic` must be axes of its first argument."""

    def __init__(self, sizes, dynamic=""):
        self.sizes = sizes
        self.dynamic = dynamic
        self.arguments = []
        self.lines = []
        self.names = (f"%v{i}" for i in itertools.count())

    def shape(self, axes):
        return [self.sizes[axis] for axis in axes]

    def tensor_type(self, axes, element):
        sizes = ["?" if axis in self.dynamic else str(self.sizes[axis]) for axis in axes]
        return f"tensor<{'x'.join([*sizes, element])}>"

    def emit(self, text):
        name = next(self.names)
        self.lines.append(f"{name} = {text}")
        return name

    def argument(self, axes, element, data):
        data = round_to(element, np.broadcast_to(data, self.shape(axes or "")))
        self.arguments.append(Value(self, next(self.names), element, data, axes))
        return self.arguments[-1]

    def constant(self, number, element):
        data = round_to(element, number)
        return Value(self, self.emit(f"arith.constant {data:.9e} : {element}"), element, data)

    def empty(self, axes, element):
        first, sizes = self.arguments[0], []
        for axis in (axis for axis in axes if axis in self.dynamic):
            index = self.emit(f"arith.constant {first.axes.index(axis)} : index")
            sizes.append(self.emit(f"tensor.dim {first.name}, {index} : {first.type}"))
        name = self.emit(f"tensor.empty({', '.join(sizes)}) : {self.tensor_type(axes, element)}")
        return Value(self, name, element, np.full(self.shape(axes), np.nan), axes)

    def full(self, axes, number):
        scalar, empty = self.constant(number, "f32"), self.empty(axes, "f32")
        name = self.emit(f"linalg.fill ins({scalar}) outs({empty}) -> {empty.type}")
        return replace(empty, name=name, data=np.full_like(empty.data, scalar.data))

    def region(self, operands, axes, build):
        """The text of a region that applies `build` to scalars, and the scalar that it yields."""
        outer, self.lines = self.lines, []
        scalars = [Value(self, next(self.names), v.element, v.spread(axes)) for v in operands]
        result = build(*scalars)
        body, self.lines = self.lines, outer
        return "\n    ".join([f"^bb0({', '.join(map(str, scalars))}):", *body]), result

    def generic(self, inputs, init, build):
        """A linalg.generic. Axes that `init` lacks are summed, and `build` gives the term."""
        summed = "".join(sorted({a for v in inputs for a in v.axes or ""} - set(init.axes)))
        loops = init.axes + summed
        terms = []

        def accumulate(*scalars):
            terms.append(build(*scalars[:-1]))
            return scalars[-1] + terms[0] if summed else terms[0]

        body, result = self.region([*inputs, init], loops, accumulate)
        maps = [affine_map(loops, v.axes or "") for v in [*inputs, init]]
        kinds = ['"parallel"'] * len(init.axes) + ['"reduction"'] * len(summed)
        name = self.emit(
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}} ins({listed(inputs)}) outs({init}) "
            f"{{ {body}\n    linalg.yield {result} }} -> {init.type}"
        )
        data = np.broadcast_to(terms[0].data, self.shape(loops))
        if summed:
            data = init.data + data.sum(tuple(range(len(init.axes), len(loops))))
        return replace(init, name=name, data=data)

    def elementwise(self, op, operands, element, meaning, suffix=""):
        """One op on scalars, or on tensors one generic, as torch-mlir writes it."""

        def build(*scalars):
            names = ", ".join(scalar.name for scalar in scalars)
            name = self.emit(f"{op} {names} : {scalars[0].element}{suffix}")
            with np.errstate(all="ignore"):
                return Value(self, name, element, meaning(*(scalar.data for scalar in scalars)))

        tensors = [v for v in operands if v.axes is not None]
        if not tensors:
            return build(*operands)

        def build_with_scalars(*elements):
            rest = iter(elements)
            return build(*(v if v.axes is None else next(rest) for v in operands))

        axes = max((v.axes for v in tensors), key=len)
        return self.generic(tensors, self.empty(axes, element), build_with_scalars)

    def apply(self, op, first, *others):
        element = first.element
        operands = [
            v.to(element) if isinstance(v, Value) else self.constant(v, element) for v in others
        ]
        return self.elementwise(op, [first, *operands], element, MEANINGS[op])

    def transpose(self, matrix):
        empty = self.empty(matrix.axes[::-1], matrix.element)
        name = self.emit(f"linalg.transpose ins({matrix}) outs({empty}) permutation = [1, 0]")
        return replace(empty, name=name, data=matrix.data.T)

    def slice(self, value, axis, new_axis, start, step):
        """Takes as many elements along `axis` as `new_axis` has."""
        axes = value.axes.replace(axis, new_axis)
        data = take(value, axis, start, step, self.sizes[new_axis])
        sizes = []
        for i, a in enumerate(axes):
            if a in self.dynamic:
                index = self.emit(f"arith.constant {i} : index")
                sizes.append(self.emit(f"tensor.dim {value.name}, {index} : {value.type}"))
            else:
                sizes.append(str(self.sizes[a]))
        starts = [start if a == axis else 0 for a in value.axes]
        steps = [step if a == axis else 1 for a in value.axes]
        name = self.emit(
            f"tensor.extract_slice {value.name}{starts} [{', '.join(sizes)}] {steps} "
            f": {value.type} to {self.tensor_type(axes, value.element)}"
        )
        return replace(value, name=name, data=data, axes=axes)

    def contract(self, x, matrix, init):
        """A named matmul where the axes allow one, else a generic."""
        if len(x.axes) == 2 and matrix.axes == x.axes[1] + init.axes[1]:
            name = self.emit(
                f"linalg.matmul ins({listed([x, matrix])}) outs({init}) -> {init.type}"
            )
            return replace(init, name=name, data=init.data + x.data @ matrix.data)
        return self.generic([x, matrix], init, lambda a, b: a.to("f32") * b.to("f32"))

    def text(self, results):
        arguments = ", ".join(map(str, self.arguments))
        types = ", ".join(result.type for result in results)
        body = "\n  ".join([*self.lines, f"return {listed(results)}"])
        return f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n"


def take(value, axis, start, step, count):
    return value.data.take(start + step * np.arange(count), value.axes.index(axis))


def listed(values):
    return f"{', '.join(v.name for v in values)} : {', '.join(v.type for v in values)}"


def affine_map(loops, axes):
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(axes)})>"

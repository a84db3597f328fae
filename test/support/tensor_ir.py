"""Writes linalg on tensors, and computes the same with NumPy alongside."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tensor:
    name: str
    array: np.ndarray
    dynamic: tuple[bool, ...]

    @property
    def shape(self):
        return self.array.shape

    @property
    def type(self):
        sizes = ["?" if hidden else n for n, hidden in zip(self.shape, self.dynamic, strict=True)]
        return "tensor<" + "".join(f"{size}x" for size in sizes) + "f32>"


def literal(array):
    return f'dense<"0x{array.astype("<f4").tobytes().hex()}">'


def static(name, array):
    return Tensor(name, array, (False,) * array.ndim)


class Function:
    def __init__(self):
        self.arguments, self.lines = [], []

    def emit(self, op):
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"

    def result(self, array, dynamic, op):
        """`op` has RESULT for the type of its result."""
        type_ = Tensor("", array, tuple(dynamic)).type
        return Tensor(self.emit(op.replace("RESULT", type_)), array, tuple(dynamic))

    def argument(self, array):
        self.arguments.append(static(f"%arg{len(self.arguments)}", array))
        return self.arguments[-1]

    def size(self, x, dim):
        if not x.dynamic[dim]:
            return str(x.shape[dim])
        index = self.emit(f"arith.constant {dim} : index")
        return self.emit(f"tensor.dim {x.name}, {index} : {x.type}")

    def cast(self, x, dynamic):
        return self.result(x.array, dynamic, f"tensor.cast {x.name} : {x.type} to RESULT")

    def collapse(self, x, dim):
        """Joins `dim` and the next."""
        rank, both = len(x.shape), slice(dim, dim + 2)
        shape, dynamic = list(x.shape), list(x.dynamic)
        shape[both], dynamic[both] = [math.prod(shape[both])], [any(dynamic[both])]
        op = f"tensor.collapse_shape {x.name} {_groups(rank, dim)} : {x.type} into RESULT"
        return self.result(x.array.reshape(shape), dynamic, op)

    def expand(self, x, dim, inner):
        """Splits a dimension of size `inner` off the end of `dim`."""
        sizes = [self.size(x, d) for d in range(len(x.shape))]
        outer = x.shape[dim] // inner
        shape, dynamic = list(x.shape), list(x.dynamic)
        shape[dim : dim + 1] = [outer, inner]
        dynamic.insert(dim + 1, False)
        if x.dynamic[dim]:
            divisor = self.emit(f"arith.constant {inner} : index")
            outer = self.emit(f"arith.divui {sizes[dim]}, {divisor} : index")
        sizes[dim : dim + 1] = [str(outer), str(inner)]
        op = (
            f"tensor.expand_shape {x.name} {_groups(len(shape), dim)} "
            f"output_shape [{', '.join(sizes)}] : {x.type} into RESULT"
        )
        return self.result(x.array.reshape(shape), dynamic, op)

    def reshape(self, x, shape):
        sizes = f"tensor<{len(shape)}xi64>"
        constant = self.emit(f"arith.constant dense<{list(shape)}> : {sizes}")
        op = f"tensor.reshape {x.name}({constant}) : ({x.type}, {sizes}) -> RESULT"
        return self.result(x.array.reshape(shape), [False] * len(shape), op)

    def slice(self, x, dim, offset, count, stride):
        rank = len(x.shape)
        offsets, strides, dynamic = [0] * rank, [1] * rank, list(x.dynamic)
        sizes = [self.size(x, d) for d in range(rank)]
        offsets[dim], sizes[dim], strides[dim], dynamic[dim] = offset, str(count), stride, False
        op = (
            f"tensor.extract_slice {x.name}{offsets} [{', '.join(sizes)}] {strides} "
            f": {x.type} to RESULT"
        )
        return self.result(x.array.take(offset + stride * np.arange(count), dim), dynamic, op)

    def generic(self, subscripts, inputs, body, array):
        """Takes einsum's subscripts. `body` makes %y of %x0, %x1... and of the sum %s."""
        reads, written = subscripts.split("->")
        reads = reads.split(",")
        loops = sorted(set("".join(reads)))
        sources = [
            next(
                (x, read.index(loop)) for x, read in zip(inputs, reads, strict=True) if loop in read
            )
            for loop in written
        ]
        dynamic = [x.dynamic[dim] for x, dim in sources]
        sizes = ", ".join(self.size(x, dim) for x, dim in sources if x.dynamic[dim])
        init = self.result(array, dynamic, f"tensor.empty({sizes}) : RESULT")
        if len(loops) > len(written):
            zero = self.emit("arith.constant 0.0 : f32")
            op = f"linalg.fill ins({zero} : f32) outs({init.name} : RESULT) -> RESULT"
            init = self.result(array, dynamic, op)
        maps = [f"affine_map<({','.join(loops)}) -> ({','.join(m)})>" for m in [*reads, written]]
        kinds = ['"parallel"' if loop in written else '"reduction"' for loop in loops]
        op = f"""linalg.generic {{
            indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]}}
            ins({", ".join(x.name for x in inputs)} : {", ".join(x.type for x in inputs)})
            outs({init.name} : RESULT) {{
          ^bb0({"".join(f"%x{i}: f32, " for i in range(len(inputs)))}%s: f32):
            {body}
            linalg.yield {"%y" if body else "%x0"} : f32
          }} -> RESULT"""
        return self.result(array, dynamic, op)

    def transpose(self, x, permutation):
        dims = letters(x)
        subscripts = f"{dims}->{''.join(dims[d] for d in permutation)}"
        return self.generic(subscripts, [x], "", x.array.transpose(permutation))

    def contract(self, subscripts, lhs, rhs):
        body = "%p = arith.mulf %x0, %x1 : f32 %y = arith.addf %s, %p : f32"
        return self.generic(
            subscripts, [lhs, rhs], body, np.einsum(subscripts, lhs.array, rhs.array)
        )

    def tanh(self, x):
        dims = letters(x)
        return self.generic(f"{dims}->{dims}", [x], "%y = math.tanh %x0 : f32", np.tanh(x.array))

    def combine(self, op, x, other, read=None):
        """Adds or multiplies. `read` names the dimensions of `x` that `other` has."""
        dims = letters(x)
        subscripts = f"{dims},{dims if read is None else read}->{dims}"
        spread = np.einsum(subscripts, np.ones(x.shape), other.array)
        array = x.array + spread if op == "addf" else x.array * spread
        return self.generic(subscripts, [x, other], f"%y = arith.{op} %x0, %x1 : f32", array)

    def text(self, name, results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = ", ".join(x.type for x in results)
        end = f"return {', '.join(x.name for x in results)} : {types}"
        return "\n".join([f"func.func @{name}({arguments}) -> ({types}) {{", *self.lines, end, "}"])


def letters(x):
    return "abcdefgh"[: len(x.shape)]


def _groups(rank, dim):
    return [[dim, dim + 1] if d == dim else [d] for d in range(rank) if d != dim + 1]

"""Splits a program with upstream's passes, and runs all processes of its grid in one."""

import ast
import itertools
import re

import numpy as np

from .runner import optimize, run

PROPAGATE = "--pass-pipeline=builtin.module(func.func(sharding-propagation))"
PARTITION = "--pass-pipeline=builtin.module(func.func(shard-partition))"
SPLIT = "--pass-pipeline=builtin.module(func.func(sharding-propagation, shard-partition))"

FUNCTION = re.compile(r"func\.func @main\((.*?)\) -> (.*?) \{\n(.*)\n *return (.*?) :", re.DOTALL)
PARAMETER = re.compile(r"(%\w+) ?: ([^,]+)")
SHARD_OP = re.compile(r"^ *(%[\w:]+) = shard\.(\w+) (.*)$", re.MULTILINE)


def annotate(program, grid, splits):
    """Gives `program` a grid, and the arguments at the keys of `splits` those split_axes."""
    parameters = PARAMETER.findall(FUNCTION.search(program)[1])
    head, body = program.split("{\n", 1)
    for position, axes in splits.items():
        name, type = parameters[position]
        head = re.sub(rf"{name}\b", f"{name}_share", head)
        body = (
            f"{name}_axes = shard.sharding @grid split_axes = {axes} : !shard.sharding\n"
            f"{name} = shard.shard {name}_share to {name}_axes : {type}\n{body}"
        )
    return f"shard.grid @grid(shape = {'x'.join(map(str, grid))})\n{head}{{\n{body}"


def find_axes(program, pattern):
    """The split_axes of the first annotation that matches `pattern`, or none."""
    annotation = re.search(rf"{pattern} to (%\w+)", program)
    if not annotation:
        return []
    return ast.literal_eval(re.search(rf"{annotation[1]} = .* split_axes = (.*) :", program)[1])


class Grid:
    def __init__(self, shape):
        self.shape = shape
        self.processes = list(itertools.product(*map(range, shape)))

    def group(self, process, axes):
        """The processes that differ from `process` only on `axes`, in upstream's order."""
        fixed = [axis for axis in range(len(self.shape)) if axis not in axes]
        peers = [p for p in self.processes if all(p[axis] == process[axis] for axis in fixed)]
        return sorted(peers, key=lambda p: [p[axis] for axis in axes])

    def share(self, array, split_axes, process):
        for dim, axes in enumerate(split_axes[: array.ndim]):
            group = self.group(process, axes)
            array = np.array_split(array, len(group), dim)[group.index(process)]
        return array

    @staticmethod
    def rename(text, process):
        return text.replace("%", f"%p{'_'.join(map(str, process))}_")

    def perform(self, result, op, text, process):
        """One process's part in an op of the shard dialect, as ops that glu-run has."""
        result = self.rename(result, process)
        axes = ast.literal_eval(re.search(r"axes = (\[.*?\])", text)[1])
        if op in ["process_multi_index", "grid_shape"]:
            numbers = self.shape if op == "grid_shape" else process
            name, _, count = result.partition(":")
            names = [f"{name}.{i}" for i in range(len(axes))] if count else [name]
            return [
                f"{name} = arith.constant {numbers[axis]} : index"
                for name, axis in zip(names, axes, strict=True)
            ]

        group = self.group(process, axes)
        operands = [self.rename(text.split()[0], peer) for peer in group]
        source, target = re.findall(r"tensor<.*?>", text)
        if op == "all_reduce":
            assert "reduction" not in text, text
            names = [f"{result}.{i}" for i in range(len(group) - 1)]
            totals = [operands[0], *names]
            return [
                f"{name} = arith.addf {total}, {term} : {source}"
                for name, total, term in zip(names, totals, operands[1:], strict=False)
            ] + [f"{result} = tensor.cast {totals[-1]} : {source} to {target}"]

        dim = int(re.search(r"_axis = (\d+)", text)[1])
        if op == "all_gather":
            signature = f"({', '.join([source] * len(group))}) -> {target}"
            return [f"{result} = tensor.concat dim({dim}) {', '.join(operands)} : {signature}"]
        assert op == "all_slice", op
        sizes = [int(size) for size in re.findall(r"(\d+)x", target)]
        offsets = [group.index(process) * size * (i == dim) for i, size in enumerate(sizes)]
        return [
            f"{result} = tensor.extract_slice {operands[group.index(process)]}"
            f"{offsets} {sizes} {[1] * len(sizes)} : {source} to {target}"
        ]

    def merge(self, local):
        """One function that takes turns at running `local` for each process."""
        function = FUNCTION.search(local)
        parameters, type, body, returned = function.groups()
        # Several results of one op become constants of their own.
        body = re.sub(r"(%(?:proc_linear_idx|grid_shape)\w*)#", r"\1.", body)
        lines, start = [], 0
        for op in SHARD_OP.finditer(body):
            lines += [self.rename(body[start : op.start()], p) for p in self.processes]
            lines += [line for p in self.processes for line in self.perform(*op.groups(), p)]
            start = op.end()
        lines += [self.rename(body[start:], p) for p in self.processes]

        def for_all(text):
            return ", ".join(self.rename(text, process) for process in self.processes)

        aliases = re.findall(r"^#.*", local, re.MULTILINE)
        head = f"func.func @main({for_all(parameters)}) -> ({for_all(type)}) {{"
        tail = f"return {for_all(returned)} : {for_all(type)}\n}}"
        return "\n".join([*aliases, head, *lines, tail])


def run_split(program, arguments, grid, splits, propagate=PROPAGATE):
    """The local program, the result of each process, and the split_axes of that result."""
    annotated = optimize(annotate(program, grid, splits), propagate)
    local = optimize(annotated, PARTITION)
    grid = Grid(grid)
    shares = [
        grid.share(argument, find_axes(annotated, rf"shard\.shard %arg{i}"), process)
        for process in grid.processes
        for i, argument in enumerate(arguments)
    ]
    results = run(grid.merge(local), shares, results=len(grid.processes))
    result_axes = find_axes(annotated, rf"{FUNCTION.search(annotated)[4]} = shard\.shard %\w+")
    return local, dict(zip(grid.processes, results, strict=True)), result_axes


def check_split(program, arguments, wanted, grid, splits, collectives, tolerance=2e-5, **options):
    """Every process ends with its share of `wanted`, after just these `collectives`."""
    local, results, result_axes = run_split(program, arguments, grid, splits, **options)
    assert re.findall(r"shard\.(all_\w+)", local) == collectives, local
    assert all(t == "f32" for t in re.findall(r"all_reduce.*x(\w+)>$", local, re.MULTILINE)), local
    for process, result in results.items():
        share = Grid(grid).share(wanted, result_axes, process)
        assert result.shape == share.shape, (result.shape, share.shape)
        error = np.linalg.norm(result.astype(float) - share) / np.linalg.norm(share)
        assert error <= tolerance, (process, error, local)
    return local

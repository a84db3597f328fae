"""The results as Markdown."""

from collections.abc import Callable
from statistics import geometric_mean

from .contestants import CONTESTANTS, DENSE, EAGER, GLU, IN_PLACE
from .gates import OTHER_GATES
from .results import Cell, Results
from .suite import BF16_IN_F32
from .tables import duration, percent, ratio, table

# Up to here a block should take no longer than reading its weights.
DECODE_TOKENS = 8

Measure = Callable[[Cell], float | None]
Column = tuple[str, Callable[[Cell], str]]


def by_type_and_threads(cells: list[Cell]) -> dict[tuple[str, int], list[Cell]]:
    groups: dict[tuple[str, int], list[Cell]] = {}
    for cell in cells:
        groups.setdefault((cell.block.type, cell.threads), []).append(cell)
    return groups


def mean_and_worst(
    cells: list[Cell], measure: Measure, show: Callable[[float | None], str]
) -> list[str]:
    measured = [(value, cell) for cell in cells if (value := measure(cell)) is not None]
    if not measured:
        return ["-", "-"]
    worst, where = min(measured, key=lambda pair: pair[0])
    return [
        show(geometric_mean(value for value, _ in measured)),
        f"{show(worst)} ({where.block.shape}, {where.load})",
    ]


def cell_table(title: str, note: str, cells: list[Cell], columns: list[Column]) -> str:
    header = ["Shape", "Type", "Threads", "Tokens", *(name for name, _ in columns)]
    rows = (
        [c.block.shape, c.block.type, c.threads, c.load, *(show(c) for _, show in columns)]
        for c in cells
    )
    return table(title, note, header, rows)


def time_column(name: str) -> Column:
    return name, lambda cell: duration(cell.ms(name)) if name in cell.entered else "-"


def share_of(results: Results, name: str) -> Measure:
    return lambda cell: results.roofline_share(cell, name)


def speedup_of(name: str, over: str) -> Measure:
    return lambda cell: cell.speedup(name, over)


def share_column(results: Results) -> Column:
    return "Share of roofline", lambda cell: percent(results.roofline_share(cell, GLU.name))


def scores(results: Results, part: str, title: str) -> str:
    groups: dict[tuple[str, object], list[Cell]] = dict(
        by_type_and_threads(results.part(part)).items()
    )
    if len(groups) > 1:
        groups["all", "all"] = results.part(part)
    return table(
        title,
        "A score is the fastest peer's time over glu's. Means are geometric; "
        "a worst cell is given with its shape and tokens.",
        ["Type", "Threads", "Mean score", "Worst score", "Mean share of roofline", "Worst share"],
        (
            [
                *key,
                *mean_and_worst(cells, lambda cell: cell.score, ratio),
                *mean_and_worst(cells, share_of(results, GLU.name), percent),
            ]
            for key, cells in groups.items()
        ),
    )


def in_place_summary(results: Results) -> str:
    return table(
        "Weights in place",
        "No prepare step: [out, in] as PyTorch stores weights, [in, out] as JAX does. "
        f"Shares of the roofline are for up to {DECODE_TOKENS} tokens.",
        ["Kernel", "Type", "Threads", "Mean over eager", "Worst", "Mean share", "Worst share"],
        (
            [
                ours.name,
                *key,
                *mean_and_worst(cells, speedup_of(ours.name, over=EAGER.name), ratio),
                *mean_and_worst(
                    [cell for cell in cells if cell.tokens <= DECODE_TOKENS],
                    share_of(results, ours.name),
                    percent,
                ),
            ]
            for ours in IN_PLACE
            for key, cells in by_type_and_threads(results.part("suite")).items()
            if any(ours.name in cell.timings for cell in cells)
        ),
    )


def compact_summary(results: Results) -> str:
    gain = speedup_of(GLU.name, over=DENSE.name)
    cells = [cell for cell in results.cells if gain(cell)]
    counts = sorted({cell.tokens for cell in cells})
    return table(
        "Compact weights",
        "The time with ordinary panels over that with compact ones, by the number of tokens.",
        ["Type", "Threads", *map(str, counts), "Mean", "Worst"],
        (
            [
                *key,
                *(
                    mean_and_worst([c for c in group if c.tokens == n], gain, ratio)[0]
                    for n in counts
                ),
                *mean_and_worst(group, gain, ratio),
            ]
            for key, group in by_type_and_threads(cells).items()
        ),
    )


def races(results: Results, part: str, title: str) -> str:
    cells = results.part(part)
    entered = {name for cell in cells for name in cell.entered}
    columns = [
        *(time_column(c.name) for c in (*CONTESTANTS, DENSE) if c.name in entered),
        ("Roofline", lambda cell: duration(results.roofline_ms(cell))),
        share_column(results),
        ("Score", lambda cell: ratio(cell.score)),
    ]
    return cell_table(title, "Milliseconds.", cells, columns)


def gates(results: Results) -> str:
    def column(name: str) -> Column:
        return name, lambda cell: ratio(cell.speedup(GLU.name, over=name))

    columns = [
        ("SwiGLU, ms", time_column(GLU.name)[1]),
        *(column(gate.name) for gate in OTHER_GATES),
    ]
    return cell_table("Other gates", "Time over SwiGLU's.", results.part("gates"), columns)


def scaling(results: Results) -> str:
    cells = [cell for cell in results.part("scaling") if GLU.name in cell.timings]
    columns: list[Column] = [
        ("ms", time_column(GLU.name)[1]),
        ("ms a token", lambda cell: duration(cell.timings[GLU.name].ms / cell.tokens)),
        share_column(results),
        ("Scratch bytes", lambda cell: f"{cell.timings[GLU.name].facts['scratch_bytes']:,}"),
    ]
    return cell_table("Many tokens", "glu with prepared weights.", cells, columns)


def prepare_times(results: Results) -> str:
    times: dict[tuple[str, str, int], tuple[float, float]] = {}
    for cell in [*results.part("suite"), *results.part("experts")]:
        if timing := cell.timings.get(GLU.name):
            key = cell.block.shape, cell.block.type, cell.threads
            times[key] = timing.facts["prepare_ms"], timing.facts["copy_ms"]
    return table(
        "Preparing weights",
        "The best time over the block's copies, beside one thread's plain copy of the weights. "
        "Both read cold weights and write new memory.",
        ["Shape", "Type", "Threads", "ms", "A copy, ms", "Copies"],
        (
            [*key, duration(prepare), duration(copy), ratio(prepare / copy)]
            for key, (prepare, copy) in times.items()
        ),
    )


def compile_times(results: Results) -> str:
    return table(
        "Compile time",
        "From linalg text to machine code, in a new process.",
        ["Shape", "Type", "Equal layers", "ms"],
        ([c.block.shape, c.block.type, c.layers, duration(c.ms)] for c in results.compile_times),
    )


def rooflines(results: Results) -> str:
    def best_and_worst(rates: list[float]) -> str:
        return f"{max(rates) / 1e9:.1f} ({min(rates) / 1e9:.1f})"

    names = ("bytes_per_second", "f32_per_second", "bf16_per_second", "int8_per_second")
    return table(
        "Roofline",
        "Measured before each block. Shares are of the best rate; the worst is in brackets.",
        ["Threads", "Read, GB/s", "f32, GFLOP/s", "bf16, GFLOP/s", "int8, GOP/s"],
        (
            [threads, *(best_and_worst(results.rates(threads, name)) for name in names)]
            for threads in results.rooflines
        ),
    )


def checks(results: Results) -> str:
    rows = []
    for name, type in dict.fromkeys((n, c.block.type) for c in results.cells for n in c.timings):
        timings = [
            c.timings[name] for c in results.cells if c.block.type == type and name in c.timings
        ]
        error = max(timing.error for timing in timings)
        huge_pages = min(timing.huge_page_share for timing in timings)
        rows.append([name, timings[0].facts["version"], type, f"{error:.1e}", percent(huge_pages)])
    return table(
        "Contestants",
        "The error is normwise, against float64, on a sample of the rows of each timed result. "
        "The memory includes the runtime's own, such as Python's.",
        ["Contestant", "Version", "Type", "Largest error", "Least memory on huge pages"],
        rows,
    )


def missing(results: Results) -> str:
    rows = dict.fromkeys(
        (name, cell.block.type, reason)
        for cell in results.cells
        for name, reason in cell.missing.items()
    )
    return table("Missing", "These have no time.", ["Contestant", "Type", "Reason"], rows)


def summary(results: Results) -> str:
    return (
        scores(results, "suite", "Prepared weights")
        + scores(results, "experts", "Mixtures of experts")
        + scores(results, BF16_IN_F32, "f32 weights that hold bf16 values")
        + scores(results, "weight-only", "Quantized weights with float activations")
        + compact_summary(results)
        + in_place_summary(results)
        + missing(results)
    )


def full_report(results: Results) -> str:
    return "".join(
        [
            f"# Benchmark\n\n`{results.command}` on {results.cpu}, in {results.seconds:.0f} s.\n\n",
            summary(results),
            rooflines(results),
            races(results, "suite", "Every cell"),
            races(results, "experts", "Every cell with experts"),
            races(results, BF16_IN_F32, "Every cell with bf16 values in f32"),
            races(results, "compact", "Every cell with compact weights"),
            races(results, "weight-only", "Every cell with float activations"),
            races(results, "f16", "f16"),
            gates(results),
            scaling(results),
            prepare_times(results),
            compile_times(results),
            checks(results),
        ]
    )

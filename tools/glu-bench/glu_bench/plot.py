"""The suite as a picture: each contestant's share of the roofline over the token counts."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .contestants import CONTESTANTS
from .report import by_type_and_threads
from .results import Results

# Ours in blues and solid; the peers in other colours that colour-blind readers can tell apart.
STYLES: dict[str, dict[str, Any]] = {
    "glu": {"color": "#003f88", "marker": "o", "linewidth": 2.5, "zorder": 3},
    "glu-out-in": {"color": "#2f86d6", "marker": "<"},
    "glu-in-out": {"color": "#86c3ee", "marker": ">"},
    "onednn": {"color": "#d55e00", "marker": "s", "linestyle": "--"},
    "onnxruntime": {"color": "#009e73", "marker": "D", "linestyle": "--"},
    "ggml": {"color": "#e69f00", "marker": "v", "linestyle": "--"},
    "openvino": {"color": "#000000", "marker": "+", "linestyle": "--"},
    "torch-compile": {"color": "#cc79a7", "marker": "^", "linestyle": "--"},
    "transformers-eager": {"color": "#777777", "marker": "x", "linestyle": ":"},
    "transformers-grouped": {"color": "#cc79a7", "marker": "^", "linestyle": ":"},
    "torch-eager": {"color": "#777777", "marker": "x", "linestyle": "--"},
}


def write_plot(results: Results, path: Path) -> None:
    suite = results.part("suite")
    rows = by_type_and_threads(suite)
    shapes = list(dict.fromkeys(cell.block.shape for cell in suite))
    tokens = sorted({cell.tokens for cell in suite})
    size = (max(8, 3 * len(shapes)), 1.2 + 2.4 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(rows), len(shapes), sharex=True, sharey=True, squeeze=False)
    lines = {}
    for row, ((type, threads), cells) in zip(grid, rows.items(), strict=True):
        row[0].set_ylabel(f"{type}, {threads} thread{'s' * (threads > 1)}")
        for axes, shape in zip(row, shapes, strict=True):
            for name in (contestant.name for contestant in CONTESTANTS):
                points = sorted(
                    (cell.tokens, results.roofline_share(cell, name))
                    for cell in cells
                    if cell.block.shape == shape and name in cell.timings
                )
                if points:
                    (lines[name],) = axes.plot(*zip(*points, strict=True), ms=4, **STYLES[name])
            axes.axhline(1, color="black", linewidth=0.8)
            axes.grid(alpha=0.25)
    for top, bottom, shape in zip(grid[0], grid[-1], shapes, strict=True):
        top.set_title(shape)
        bottom.set_xlabel("tokens")

    shared = grid[0][0]
    shared.set_xscale("log", base=2)
    shared.set_xticks(tokens, [str(count) for count in tokens])
    shared.minorticks_off()
    shared.set_ylim(bottom=0)
    shared.yaxis.set_major_formatter(PercentFormatter(1))
    figure.suptitle(f"SwiGLU on {results.cpu}: share of the roofline (higher is faster)")
    columns = len(lines) if len(shapes) > 3 else 5
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)
    figure.savefig(path, dpi=100)

"""The results as Markdown. What matters most comes last, where a cut log still has it."""

import textwrap
from collections import Counter

from ..tables import duration, percent, ratio, table
from .manifest import DEFAULT, Cell, Manifest
from .results import Results, peers_of
from .sanitizer import TOOLS, tools_for
from .targets import TARGETS

REASON_CHARACTERS = 240


def microseconds(ms: float | None) -> str:
    return duration(ms and 1e3 * ms)


class Report:
    def __init__(self, manifest: Manifest, results: Results, has_sanitizer: bool) -> None:
        self._manifest = manifest
        self._results = results
        self._has_sanitizer = has_sanitizer
        self._records = [(cell, results[cell]) for cell in manifest.cells]
        self._timed = [(cell, record) for cell, record in self._records if record.turns_ms]

    def _best(self, cell: Cell) -> str:
        kernels = self._manifest.kernels.get(str(cell), [])
        return self._results[cell].fastest([kernel.name for kernel in kernels]) or DEFAULT

    def _schedules(self) -> str:
        return table(
            "Candidates that beat the default",
            "Write one on the op as `schedules [...]`. Each changes one projection.",
            ["Cell", "Candidate", "Schedule"],
            (
                [cell, kernel.name, f"`{kernel.schedule}`"]
                for cell, _ in self._timed
                for kernel in self._manifest.kernels[str(cell)]
                if kernel.name == self._best(cell) != DEFAULT
            ),
        )

    def _times(self, title: str, of_mixtures: bool) -> str:
        ours = ["Score", "Roofline"]
        rows, peers = [], []
        for cell, record in self._timed:
            if bool(cell.block.experts) != of_mixtures:
                continue
            peers = peers_of(cell)
            row = [str(cell), *(microseconds(record.ms(peer)) for peer in peers)]
            for name in DEFAULT, self._best(cell):
                share = record.roofline_share(cell, name)
                row += [microseconds(record.ms(name)), ratio(record.score(name)), percent(share)]
            rows.append(row)
        return table(
            title,
            "Microseconds a call. A score is the fastest peer's time over glu's. "
            "The best is the fastest of the default and the candidates.",
            ["Cell", *peers, "Default", *ours, "Best", *ours],
            rows,
        )

    def _rates(self) -> str:
        rates = dict.fromkeys((c.block.type, *r.rates) for c, r in self._timed if r.rates)
        return table(
            "Roofline",
            "Measured by each command that timed cells.",
            ["Type", "Memory, GB/s", "Peak, TFLOP/s"],
            ([type, f"{memory / 1e9:.0f}", f"{peak / 1e12:.1f}"] for type, memory, peak in rates),
        )

    def _problems(self) -> str:
        rows = []
        for cell, record in self._records:
            names: dict[str, list[str]] = {}
            for name, reason in record.problems().items():
                names.setdefault(textwrap.shorten(reason, REASON_CHARACTERS), []).append(name)
            rows += [[cell, ", ".join(group), reason] for reason, group in names.items()]
        return table("Problems", "results.json has the whole text.", ["Cell", "Of", "What"], rows)

    def _coverage(self) -> str:
        def row(step: str, passed: list[bool | None]) -> list[object]:
            counts = Counter(passed)
            return [step, counts[True], counts[False], counts[None]]

        checks = [
            None if record.errors is None else kernel.name not in record.problems()
            for cell, record in self._records
            for kernel in self._manifest.kernels[str(cell)]
        ]
        rows = [row("Kernels against float64", checks)]
        for tool in TOOLS:
            passed = [r.is_clean(tool) for cell, r in self._records if tool in tools_for(cell)]
            rows.append(row(f"Cells under {tool}", passed))
        timed = [None if r.turns_ms is None else DEFAULT in r.turns_ms for _, r in self._records]
        rows.append(row("Cells with a time for the default", timed))
        note = "Of the whole bundle."
        if not self._has_sanitizer:
            note += " compute-sanitizer is missing."
        return table("Checks", note, ["Step", "Passed", "Failed", "No verdict"], rows)

    def _targets(self) -> str:
        return table(
            "Targets",
            "Set for an H100. A score counts here only if every peer has a time.",
            ["Target", "At least", "Default", "Best"],
            (
                [
                    target.text,
                    target.show(target.least),
                    target.judge(self._manifest.suite, self._results, lambda cell: DEFAULT),
                    target.judge(self._manifest.suite, self._results, self._best),
                ]
                for target in TARGETS
            ),
        )

    def __str__(self) -> str:
        results = self._results
        return "".join(
            [
                f"# {self._manifest.target} on {results.gpu}, with PyTorch {results.pytorch}\n\n",
                self._schedules(),
                self._rates(),
                self._times("Times", of_mixtures=False),
                self._times("Times of mixtures", of_mixtures=True),
                self._problems(),
                self._coverage(),
                self._targets(),
            ]
        )

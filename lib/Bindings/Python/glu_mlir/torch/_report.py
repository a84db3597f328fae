"""What `fuse_` did."""

import re
from dataclasses import dataclass, field


def _tabulate(title: str, notes: dict[str, str]) -> list[str]:
    """Modules that differ only in their layer's number share a line."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, note in notes.items():
        groups.setdefault((re.sub(r"\b\d+\b", "*", name), note), []).append(name)
    lines = [f"{title} {len(notes)} module{'s' * (len(notes) != 1)}"]
    for (pattern, note), names in groups.items():
        label = f"{pattern} ({len(names)})" if len(names) > 1 else names[0] or "(the model)"
        lines.append(f"  {label}: {note}")
    return lines


@dataclass(repr=False)
class Report:
    """Print it to see what was fused and why the rest was not. Names are `named_modules`'."""

    #: For each module that now runs on a kernel, what the kernel is.
    kernels: dict[str, str] = field(default_factory=dict)
    #: For each module that has a matrix but no kernel, the reason.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def fused(self) -> list[str]:
        return list(self.kernels)

    def __repr__(self) -> str:
        return "\n".join(_tabulate("Fused", self.kernels) + _tabulate("Skipped", self.skipped))

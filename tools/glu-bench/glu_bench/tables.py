"""Markdown tables, and the figures in them."""

from collections.abc import Iterable, Sequence


def escape(entry: object) -> str:
    return str(entry).replace("|", r"\|")


def table(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A section, or nothing if there are no rows."""
    lines = [f"| {' | '.join(map(escape, row))} |" for row in rows]
    if not lines:
        return ""
    heading = [f"## {title}", "", note, "", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    return "\n".join([*heading, *lines, "", ""])


def duration(value: float | None) -> str:
    if value is None:
        return "missing"
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"

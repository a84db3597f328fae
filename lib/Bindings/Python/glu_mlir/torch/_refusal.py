"""Why a module keeps its own forward."""


class Refusal(Exception):
    """The message is the reason that the report gives."""


def first_line(fault: BaseException) -> str:
    lines = str(fault).strip().splitlines() or [type(fault).__name__]
    return lines[0][:200]

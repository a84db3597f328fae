"""The commands that the wheel installs."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    """Becomes the program of the command's name."""
    program = Path(__file__).with_name("bin") / Path(sys.argv[0]).name
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])

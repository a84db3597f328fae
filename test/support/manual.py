"""Follows a page of the manual as a new user would."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .runner import succeed

DOCS = Path(__file__).parents[2] / "docs"
FILE = re.compile(r"`([\w.]+)`:\n\n```(?:mlir|c)\n(.*?)```", re.DOTALL)
COMMANDS = re.compile(r"```sh\n(.*?)```", re.DOTALL)


def install(build, folder, *components):
    """Installs the project, then moves it, and returns where it is."""
    for component in components:
        succeed("cmake", "--install", build, "--prefix", folder / "old", "--component", component)
    return (folder / "old").rename(folder / "glu")


def follow(page, build, *components):
    """Saves the files that `page` shows, runs its commands, and returns what they print.

    All this happens outside the checkout, with `components` installed in $GLU.
    """
    text = (DOCS / page).read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prefix = install(build, folder, *components)
        shutil.copytree(DOCS / "examples", folder / "docs/examples")
        for file, contents in FILE.findall(text):
            (folder / file).write_text(contents)
        path = os.environ["PATH"].replace(f"{build}/bin", f"{prefix}/bin")
        return subprocess.check_output(
            ["bash", "-euo", "pipefail", "-c", "".join(COMMANDS.findall(text))],
            cwd=folder,
            env=os.environ | {"PATH": path, "GLU": str(prefix)},
            text=True,
        )


def assert_printed(output, *texts):
    for text in texts:
        assert text in output, f"{text} is missing from:\n{output}"

"""Installs the wheel that is named into a new environment, and uses it there.

`tools/dev wheel` runs this.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.swiglu import EXAMPLE

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[3]
SYSTEM = {"c", "gcc_s", "gomp", "m", "stdc++", "z", "zstd"}
TOOLS = ["glu-compile", "glu-lsp-server", "glu-opt", "glu-run"]


def run(*command, stdin="", **variables):
    """Runs a command with nothing of the checkout or of LLVM on any path."""
    environment = {"PATH": f"{home}/bin:/usr/bin:/bin", "HOME": str(home), **variables}
    return subprocess.check_output(command, input=stdin, text=True, cwd=home, env=environment)


def list_exports(library):
    return [line.split()[-1] for line in run("nm", "-D", "--defined-only", library).splitlines()]


def check_libraries(package):
    """All but a few libraries of the system come from the wheel, which has LLVM once."""
    binaries = [*package.glob("_native*.so"), *(package / "bin" / tool for tool in TOOLS)]
    for binary in binaries:
        for name, path in re.findall(r"lib([\w+]+)\.so\S* => (\S+)", run("ldd", binary)):
            assert name in SYSTEM or Path(path).resolve().is_relative_to(package), (binary, path)
        assert binary.stat().st_size < 1 << 20, binary
    exported = list_exports(package / "lib/libGluC.so")
    assert "gluCompile" in exported and all(name.startswith("glu") for name in exported), exported
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()


def check_tools():
    assert "glu.ffn" in run("glu-opt", "--glu-fuse", EXAMPLE)
    assert "check passed" in run("glu-run", EXAMPLE, "--tokens=2", "--threads=2", "--check")
    for target in ["native", "sm_80"]:
        run("glu-compile", EXAMPLE, f"--target={target}", "--emit=so", "-o", "kernel.so")
        assert "glu_main" in list_exports("kernel.so")
    assert "fmla" in run("glu-compile", EXAMPLE, "--emit=asm", "--target=neoverse-v1")

    requests = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **request}) for request in requests]
    framed = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    assert "hoverProvider" in run("glu-lsp-server", "--log=error", stdin=framed)


def check_python(package):
    run("python", HERE.parent / "calls.py", PYTHONPATH=str(SOURCE / "test"))
    # This interpreter has PyTorch, and takes the package from the new environment.
    path = os.pathsep.join([str(package.parent), str(SOURCE / "test")])
    for first in ["glu_mlir", "neighbours"]:
        used = run(
            sys.executable, HERE / "neighbours.py", first, PYTHONPATH=path, TRITON_HOME=first
        )
        assert Path(used.strip()).is_relative_to(package), used


with tempfile.TemporaryDirectory() as folder:
    home = Path(folder).resolve()
    uv = Path(sys.executable).with_name("uv")
    subprocess.check_call([uv, "venv", "--quiet", "--python", sys.executable, home])
    subprocess.check_call([uv, "pip", "install", "--quiet", "--python", home, sys.argv[1]])
    (installed,) = home.glob("lib/python*/site-packages/glu_mlir")
    check_libraries(installed)
    check_tools()
    check_python(installed)
print("The wheel works.")

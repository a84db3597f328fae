"""One contestant's process, which runs only while it answers a request.

Requests and replies are JSON objects, one a line, on the worker's standard input and output.

| Request                               | Reply                                             |
|---------------------------------------|---------------------------------------------------|
| the setup, as `race.setup` makes it   | {"version": ..., and other facts to record}       |
| {"do": "bind", "path": P, "tokens": T}| the same, once the first T rows of P are the input|
| {"do": "route", "path": P,            | {}; follows each bind of a mixture. The files hold|
|  "weights": W}                        | the `experts` and `weights` of `Routings`         |
| {"do": "time", "ms": M}               | {"ms": [...]}: each call's time, for M ms in all  |
| {"do": "save", "path": P}             | {"routing": R}, once P holds the last call's      |
|                                       | output; R is the index of its routing, or 0       |

Each call takes the next copy of the weights, and after the last copy the next routing. A worker
that cannot do what it is asked exits, and the last line of its standard error says why.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from .contestants import AVX2, NATIVE
from .peers.serve import Message

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "glu-mlir"

# Of oneDNN, which PyTorch and OpenVINO use too, of PyTorch's own kernels, and of its BLAS.
AVX2_SWITCHES = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "TORCHINDUCTOR_CPP_MARCH": AVX2,
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class WorkerError(Exception):
    pass


def environment(threads: int, target: str = NATIVE) -> dict[str, str]:
    """The same for every contestant."""
    switches = AVX2_SWITCHES if target == AVX2 else {}
    return os.environ | {
        **switches,
        # Huge pages for all that malloc returns, and no page faults on memory that is used again.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
        f"glibc.malloc.trim_threshold={1 << 40}",
        "THP_MEM_ALLOC_ENABLE": "1",
        "OMP_NUM_THREADS": str(threads),
        "OMP_PROC_BIND": "true",
        # NumPy's BLAS has no work in a worker, and its threads would spin.
        "OPENBLAS_NUM_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"),
        "ORT_DISABLE_TELEMETRY": "1",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }


class Worker:
    def __init__(self, command: list[str], threads: int, target: str = NATIVE) -> None:
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        try:
            # In a group of its own, a stopped worker gets SIGHUP if the driver dies.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                text=True,
                env=environment(threads, target),
                process_group=0,
            )
        except FileNotFoundError as error:
            raise WorkerError(f"{Path(command[0]).name} is not built") from error

    def ask(self, **request: Any) -> Message:
        """Between requests the worker is stopped, or its idle threads would spin on the cores."""
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            self._errors.seek(0)
            last_line = self._errors.read().strip().rpartition("\n")[2]
            raise WorkerError(signal.strsignal(-status) if status < 0 else last_line)
        self._process.send_signal(signal.SIGSTOP)
        reply: Message = json.loads(line)
        return reply

    def huge_page_share(self) -> float:
        """How much of the worker's memory is on huge pages."""
        summary = Path(f"/proc/{self._process.pid}/smaps_rollup").read_text()
        sizes = dict(re.findall(r"(\w+): +(\d+) kB", summary))
        return int(sizes["AnonHugePages"]) / int(sizes["Anonymous"])

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._errors.close()

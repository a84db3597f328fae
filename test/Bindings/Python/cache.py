"""The cache on disk returns only what was asked for, and nothing that happens to it does harm."""

# REQUIRES: glu_mlir
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import glu_mlir
from support import swiglu
from support.raises import raises
from support.runner import identity


def use(name):
    os.environ["GLU_CACHE_DIR"] = name
    return Path(name)


def add(constant):
    return f"""func.func @main(%x: f32) -> f32 {{
      %c = arith.constant {constant}.0 : f32
      %y = arith.addf %x, %c : f32
      return %y : f32
    }}"""


def was_cached(constant, **options):
    function = glu_mlir.compile(add(constant), **options)
    assert function(0.5) == constant + 0.5
    return function.cached


def start_process(constant, **environment):
    code = f"import glu_mlir; f = glu_mlir.compile({add(constant)!r}); print(f(1), f.cached)"
    return subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    )


def find_caught_signals():
    """The C library keeps two signals above these for its threads."""
    return int(re.search(r"SigCgt:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16) % 2**31


caught_signals = find_caught_signals()
folder = use("keys/made/on/demand")
assert not was_cached(1, cache=False) and not folder.exists()
assert [was_cached(1), was_cached(1), was_cached(1, threads=3)] == [False, True, True]
assert find_caught_signals() == caught_signals
assert folder.stat().st_mode & 0o077 == 0
assert not any([was_cached(2), was_cached(1, prepare=True), was_cached(1, cache=False)])
assert not was_cached(1, target="x86-64-v3" if os.uname().machine == "x86_64" else "cortex-a53")
two = identity("f32") + identity("i32").replace("@main", "@other")
dtypes = [glu_mlir.compile(two, entry=name).results[0].dtype for name in ["main", "other"] * 2]
assert dtypes == ["float32", "int32"] * 2

# The signatures come back with the code.
fresh, again = (glu_mlir.compile(swiglu.program(), prepare=True) for _ in range(2))
assert again.cached and (again.arguments, again.results) == (fresh.arguments, fresh.results)
x, *weights = arrays = swiglu.arguments()
swiglu.check(again.bind(*weights)(x), arrays)

folder = use("damage")
was_cached(1)
(entry,) = folder.glob("llvmcache-*")
good = entry.read_bytes()
was_cached(2)
(other,) = set(folder.glob("llvmcache-*")) - {entry}
flips = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in [0, 50, len(good) // 2]]
for damaged in [b"", good[:-1], good + b"\0", bytes(len(good)), other.read_bytes(), *flips]:
    entry.write_bytes(damaged)
    assert [was_cached(1), was_cached(1)] == [False, True]

Path("file").touch()
use("file/cannot-be-a-folder")
assert [was_cached(1), was_cached(1)] == [False, False]

folder = use("shared")
for process in [start_process(7) for _ in range(4)]:
    assert process.communicate()[0].startswith("8.0 ")
assert was_cached(7) and len(list(folder.glob("llvmcache-*"))) == 1

# Another build of the compiler differs at least in its build ID.
maps = Path("/proc/self/maps").read_text().split()
library = Path(next(word for word in maps if word.endswith("libGluC.so")))
code = bytearray(library.read_bytes())
code[code.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12] ^= 1
for name, contents, cached in [("same", library.read_bytes(), True), ("rebuilt", code, False)]:
    Path(name).mkdir()
    Path(name, library.name).write_bytes(contents)
    assert start_process(7, LD_LIBRARY_PATH=name).communicate()[0] == f"8.0 {cached}\n"
    shutil.rmtree(name)

folder = use("full")
folder.mkdir()
for age, name in enumerate(["llvmcache-recent", "llvmcache-old", "notes.txt"]):
    (folder / name).write_bytes(bytes(600_000))
    os.utime(folder / name, (1000 - age, 1000 - age))
os.environ["GLU_CACHE_MB"] = "1"
assert [was_cached(1), was_cached(1)] == [False, True]
assert (folder / "llvmcache-recent").exists() and not (folder / "llvmcache-old").exists()
assert (folder / "notes.txt").exists()
os.environ["GLU_CACHE_MB"] = "much"
with raises(ValueError, "GLU_CACHE_MB must be a positive whole number"):
    was_cached(1)

del os.environ["GLU_CACHE_MB"], os.environ["GLU_CACHE_DIR"]
os.environ["XDG_CACHE_HOME"] = str(Path("home").absolute())
assert not was_cached(1) and any(Path("home/glu").glob("llvmcache-*"))

"""Each mistake gets one error that names it, and leaves the files as they were."""

# REQUIRES: numpy
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

from pathlib import Path

from support.runner import call


def functions(*names, type="f32"):
    return "\n".join(
        f'func.func @"{name}"(%x: {type}) -> {type} {{ return %x : {type} }}' for name in names
    )


GOOD = functions("main")
BEFORE = {"out.o": "old code", "out.h": "old header"}
for name, text in BEFORE.items():
    Path(name).write_text(text)

for program, flags, message in [
    ("func.func @", [], "<stdin>:1:"),
    ("", [], "there is no public function"),
    (functions("main", type="tensor<*xf32>"), [], "unsupported type"),
    (functions("f", "f_run"), [], "two functions need the C name glu_f_run"),
    (functions("a.b", "a-b"), [], "cannot call this function a_b"),
    (functions("f", "g"), ["--name=h"], "choose it with --entry"),
    (GOOD, ["--name=a;b"], "--name may have only letters"),
    (GOOD, ["--entry=other"], "there is no function @other"),
    (GOOD, ["--target=pdp11"], "unknown target 'pdp11'"),
    (GOOD, ["--cc=cc"], "--cc needs --emit=so"),
    (GOOD, ["--emit=so", "--cc=no-such-cc"], "'no-such-cc' was not found"),
    (GOOD, ["--emit=so", "--cc=false"], "could not link"),
    (GOOD, ["-o", "-"], "-o must name a file"),
    (GOOD, ["-o", "out.h"], "named as an output twice"),
    (GOOD, ["-o", "."], "-o must name a file"),
    (GOOD, ["-o", "missing/out.o"], "No such file or directory"),
]:
    output = [] if "-o" in flags else ["-o", "out.o"]
    done = call("glu-compile", "-", *flags, *output, stdin=program)
    assert (done.returncode, done.stdout) == (1, ""), done
    assert message in done.stderr and done.stderr.count("error:") == 1, (message, done.stderr)
    assert {path.name: path.read_text() for path in Path().iterdir()} == BEFORE

Path("in.mlir").write_text(GOOD)
assert "names the input" in call("glu-compile", "in.mlir", "-o", "./in.mlir").stderr
assert Path("in.mlir").read_text() == GOOD

"""The block as a library from `glu-compile`, called through its C header on OpenMP's threads."""

import ctypes
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import Any

import numpy.typing as npt

from ..peers.serve import Message, serve
from .block import FrontEndBlock

# Each function returns null, or why it failed.
HOST = Template("""
#include "libblock.h"
#include <stdlib.h>

static void parallelFor(void *pool, int64_t count, GluTask task, void *closure) {
#pragma omp parallel for
  for (int64_t i = 0; i < count; ++i)
    task(closure, i);
}

static GluContext context = {.parallelFor = parallelFor, .threads = $threads};
static glu_main_operands operands;
static void *panels[$copies];

const char *bind_block(int tokens, void *y, void *x, $parameters) {
  operands = (glu_main_operands){.arg0 = x, .arg0_dim0 = tokens, $fields, .result0 = y};
  if (glu_main_measure(&context, &operands, &context.scratchBytes))
    return context.message;
  free(context.scratch);
  if (!(context.scratch = aligned_alloc(GLU_SCRATCH_ALIGNMENT, context.scratchBytes)))
    return "out of memory";
  for (int copy = 0; copy < $copies; ++copy) {
    free(panels[copy]);
    operands.panels = panels[copy] = aligned_alloc(GLU_SCRATCH_ALIGNMENT, glu_main_panel_bytes());
    if (!operands.panels)
      return "out of memory";
    if (glu_main_pack(&context, &operands))
      return context.message;
  }
  return NULL;
}

const char *run_block(int copy) {
  operands.panels = panels[copy];
  return glu_main_run(&context, &operands) ? context.message : NULL;
}
""")


def address(array: npt.NDArray[Any]) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


class LibraryBlock(FrontEndBlock):
    def __init__(self, setup: Message) -> None:
        super().__init__(setup, "glu-compile")
        self.weights = self.read_weights()
        library, host = self.folder / "libblock.so", self.folder / "host.c"
        self.call_tool("glu-compile", "--prepare", "--emit=so", f"-o={library}")
        names = [f"arg{index + 1}" for index in range(len(self.weights))]
        text = HOST.substitute(
            setup,
            parameters=", ".join(f"void *{name}" for name in names),
            fields=", ".join(f".{name} = {name}" for name in names),
        )
        host.write_text(text)
        built = host.with_suffix(".so")
        flags = ["-O2", "-fopenmp", "-fPIC", "-shared", f"-Wl,-rpath,{self.folder}"]
        subprocess.run(["cc", *flags, host, library, "-o", built], check=True)
        self.host = ctypes.CDLL(str(built))
        self.host.bind_block.restype = self.host.run_block.restype = ctypes.c_char_p

    def bind(self, path: Path, tokens: int) -> None:
        super().bind(path, tokens)
        if failure := self.host.bind_block(tokens, *map(address, [self.y, self.x, *self.weights])):
            sys.exit(failure.decode())

    def run(self, copy: int) -> None:
        if failure := self.host.run_block(copy):
            sys.exit(failure.decode())


if __name__ == "__main__":
    serve(LibraryBlock)

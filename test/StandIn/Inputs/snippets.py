"""Wraps a few lines of PTX in a kernel."""

import numpy as np
from support import stand_in

TEMPLATE = """
.version 8.0
.target {target}
.address_size 64
.shared .align 8 .b8 memory[1024];
.entry snippet(.param .u64 argument) {directives} {{
  .reg .pred %p, %first;
  .reg .b32 %r<4>, %thread, %block, %shared;
  .reg .b64 %data, %mine;
  ld.param.u64 %data, [argument];
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %shared, memory;
  mad.wide.u32 %mine, %thread, 4, %data;
  setp.eq.u32 %first, %thread, 0;
  {body}
}}
"""


def load(body, directives="", target="sm_90a"):
    """`%data` points at the argument, and `%mine` at the thread's word of it."""
    return stand_in.load(TEMPLATE.format(body=body, directives=directives, target=target))


def zeros():
    return stand_in.upload(np.zeros(32, np.uint32))


def read(data):
    return stand_in.download(data, 32, np.uint32).tolist()


def run(body, *, blocks=1, threads=32, directives=""):
    """The 32 words of the argument, which start as zeros."""
    data = zeros()
    stand_in.launch(load(body, directives), [blocks], threads, [data])
    return read(data)

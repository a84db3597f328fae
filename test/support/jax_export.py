"""Lowers JAX functions to linalg."""

import jax
from jax._src.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

TO_LINALG = "builtin.module(func.func(chlo-legalize-to-stablehlo),stablehlo-legalize-to-linalg)"
stablehlo.register_stablehlo_passes()


def export(function, arguments):
    text = jax.jit(function).lower(*arguments).as_text()
    with make_ir_context():
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(TO_LINALG).run(module.operation)
        return str(module)

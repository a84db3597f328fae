"""Blocks as JAX lowers them: activations behind calls, and contractions as generics."""

# REQUIRES: jax
# RUN: %python %s

import jax
import jax.numpy as jnp
import numpy as np
from support.jax_export import export
from support.runner import optimize, run

D, F = 8, 12
random = np.random.default_rng(0)
CONSTANT = random.standard_normal((F, D), np.float32)


def gated(activation):
    return lambda x, gate, value, down: x + (activation(x @ gate) * (x @ value)) @ down


def stacked(x, both, down):
    gate, value = jnp.einsum("btd,ndf->nbtf", x, both)
    return (jax.nn.gelu(gate) * value) @ down


def clamped(x, packed):
    both = x @ packed
    return (jax.nn.silu(both[..., ::2]) * jnp.clip(both[..., 1::2], -1, 1)) @ CONSTANT


SEPARATE = [(D, F), (D, F), (F, D)]
for function, shapes, expected in [
    (gated(jax.nn.silu), SEPARATE, "glu.swish"),
    (gated(jax.nn.gelu), SEPARATE, "glu.gelu_tanh"),
    (gated(lambda g: jax.nn.gelu(g, approximate=False)), SEPARATE, "per_element"),
    (gated(jax.nn.leaky_relu), SEPARATE, "arith.select"),
    (lambda x, w, down: jax.nn.glu(x @ w) @ down, [(D, 2 * F), (F, D)], "in_out, second_half"),
    (stacked, [(2, D, F), (F, D)], "gate<in_out>"),
    (clamped, [(D, 2 * F)], "gate<in_out, even>"),
]:
    arguments = [random.standard_normal(shape, np.float32) / 2 for shape in [(2, 5, D), *shapes]]
    program = export(function, arguments)
    fused = optimize(program, "--glu-fuse")
    assert "glu.ffn" in fused and "value<" in fused and expected in fused, fused
    assert "linalg." not in fused and "call" not in fused, fused
    np.testing.assert_allclose(run(program, arguments)[0], function(*arguments), 1e-5, 1e-5)

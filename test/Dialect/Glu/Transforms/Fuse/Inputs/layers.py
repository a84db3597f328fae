"""Prints a stack of residual SwiGLU layers whose weights are resources.

Usage: layers.py LAYERS WIDTH HIDDEN
"""

import sys

layers, width, hidden = map(int, sys.argv[1:])
X, H = f"tensor<?x{width}xf32>", f"tensor<?x{hidden}xf32>"
UP, DOWN = f"tensor<{width}x{hidden}xf32>", f"tensor<{hidden}x{width}xf32>"

print(f"""func.func @main(%x0: {X}) -> {X} {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32""")
for i in range(layers):
    print(f"""
  %wg{i} = arith.constant dense_resource<gate{i}> : {UP}
  %wv{i} = arith.constant dense_resource<value{i}> : {UP}
  %wd{i} = arith.constant dense_resource<down{i}> : {DOWN}
  %tokens{i} = tensor.dim %x{i}, %c0 : {X}
  %empty{i} = tensor.empty(%tokens{i}) : {H}
  %zeros{i} = linalg.fill ins(%zero : f32) outs(%empty{i} : {H}) -> {H}
  %g{i} = linalg.matmul ins(%x{i}, %wg{i} : {X}, {UP}) outs(%zeros{i} : {H}) -> {H}
  %v{i} = linalg.matmul ins(%x{i}, %wv{i} : {X}, {UP}) outs(%zeros{i} : {H}) -> {H}
  %s{i} = glu.sigmoid %g{i} : {H}
  %a{i} = arith.mulf %g{i}, %s{i} : {H}
  %h{i} = arith.mulf %a{i}, %v{i} : {H}
  %x{i + 1} = linalg.matmul ins(%h{i}, %wd{i} : {H}, {DOWN}) outs(%x{i} : {X}) -> {X}""")
print(f"return %x{layers} : {X}\n}}")

# A blob starts with its alignment.
blob = '"0x04000000' + "0000803C" * (width * hidden) + '"'
names = [f"{matrix}{i}" for i in range(layers) for matrix in ("gate", "value", "down")]
print("{-# dialect_resources: { builtin: {")
for name in names:
    print(f"{name}:", blob, "" if name == names[-1] else ",")
print("} } #-}")

"""Each constraint of the block ops has a message that names the operand and the sizes."""

# REQUIRES: numpy
# RUN: %python %s

from support.runner import call

BLOCK = """
func.func @f(%x: {x}, %g: {gate}, %v: {value}, %d: {down}, %b: {bias}, %y: {outs}) {{
  %0 = glu.ffn %x : {x} gate<{layout}>(%g : {gate}) value<out_in>(%v : {value})
      down<out_in>(%d : {down}) outs(%y : {outs}) {schedules}
      hidden with(%b : {bias} {extent}) {{
  ^bb0(%p: {sum}, %q: f32, %r: f32):
    {op}
    glu.yield %q : f32
  }} {epilogue} -> {outs}
  return
}}"""
VALID = {
    "x": "tensor<5x8xf32>",
    "gate": "tensor<20x8xf32>",
    "value": "tensor<20x8xf32>",
    "down": "tensor<8x20xf32>",
    "bias": "tensor<20xf32>",
    "outs": "tensor<5x8xf32>",
    "layout": "out_in",
    "extent": "per_unit",
    "sum": "f32",
    "op": "",
    "epilogue": "",
    "schedules": "",
}
TILING = "<staged, tokens = 4, vectors = 2, depth = 64, width = 32>"
BOTH = f"[{TILING}, {TILING}]"


def schedules(*bodies):
    return {"schedules": f"schedules [{', '.join(f'#glu.schedule<{body}>' for body in bodies)}]"}


assert call("glu-opt", stdin=BLOCK.format(**VALID)).returncode == 0
for changes, message in [
    ({"x": "tensor<f32>"}, "input has rank 0"),
    ({"x": "tensor<5x8xf64>"}, "must be tensor or memref of f32, bf16 or f16"),
    ({"x": "memref<5x8xf32>"}, "mixes tensors and memrefs"),
    ({"gate": "tensor<20x9xf32>"}, "gate has 9 input features, but input has 8"),
    ({"gate": "tensor<20xf32>"}, "gate has rank 1, but its layout needs 2"),
    ({"value": "tensor<21x8xf32>"}, "value has 21 units, but gate has 20"),
    ({"down": "tensor<8x19xf32>"}, "down has 19 input features, but gate has 20"),
    ({"outs": "tensor<5x7xf32>"}, "outs has 7 elements in dimension 1, but down has 8"),
    ({"outs": "tensor<4x8xf32>"}, "outs has 4 elements in dimension 0, but input has 5"),
    ({"layout": "out_in, odd", "gate": "tensor<41x8xf32>"}, "41 units, which do not split"),
    ({"layout": "panels"}, "panels must state their matrix"),
    ({"layout": "panels of [8, 20]", "gate": "tensor<1x8x16x1xf32>"}, "8 features and 20 units"),
    ({"extent": "per_token"}, "extra #0 of hidden has 20 elements in dimension 0, but input has 5"),
    ({"extent": "per_element"}, "extra #0 of hidden has rank 1, but needs 2"),
    ({"extent": "sideways"}, "expected uniform, per_unit, per_token or per_element"),
    ({"sum": "f16"}, "the hidden region takes ('f16', 'f32', 'f32')"),
    ({"op": "vector.print %q : f32"}, "cannot stand in the hidden region"),
    (
        {"outs": "tensor<5x8xf16>", "epilogue": "epilogue { ^bb0(%s: f32): glu.yield %s : f32 }"},
        "yields 'f32', but outs holds 'f16'",
    ),
    (schedules(f"block 0, {BOTH}"), "'block' is 0, but must be from 1"),
    (schedules(f"block 8, [{TILING}]"), "has 2 projections, but a schedule has 1 tilings"),
    (schedules(f"up_to 4, block 4, {BOTH}"), "no schedule for more than 4 tokens"),
    (schedules(f"block 4, {BOTH}", f"block 8, {BOTH}"), "no token count reaches"),
]:
    done = call("glu-opt", stdin=BLOCK.format(**VALID | changes))
    assert done.returncode == 1 and message in done.stderr, (changes, done.stderr)

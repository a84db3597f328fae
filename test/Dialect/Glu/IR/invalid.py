"""Each constraint of the block ops has a message that names the operand and the sizes."""

# REQUIRES: numpy
# RUN: %python %s

from support.runner import call, optimize

BLOCK = """
func.func @f(%x: {x}, %g: {gate}, %v: {value}, %d: {down}, %b: {bias}, %y: {outs},
    %scale: tensor<20x2xf16>) {{
  %0 = glu.ffn %x : {x} gate<{layout}>(%g : {gate}{factors}) value<out_in>(%v : {value})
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
    "factors": "",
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


def quantized(codes, order="out_in", gate="tensor<20x8xi8>", factors=""):
    return {"layout": f"{order} as <{codes}>", "gate": gate, "factors": factors}


SCALE = ", %scale : tensor<20x2xf16>"
PANELS = "panels of [8, 20]"
for changes in [{}, quantized("si8, []"), quantized("ui4, []", PANELS, "tensor<2x4x16x4xi8>")]:
    assert call("glu-opt", stdin=BLOCK.format(**VALID | changes)).returncode == 0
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
    ({"gate": "tensor<20x8xi8>"}, "gate holds integers, but its layout has no quantization"),
    (quantized("i8, []"), "codes must be signed or unsigned"),
    (quantized("ui3, []"), "have 4, 5, 6 or 8 bits"),
    (quantized("ui5, [], per_byte = 2"), "'per_byte' must be 1, or 2 with codes of 4 bits"),
    (quantized("ui8, [], zero = 257"), "'zero' must be from -256 to 256"),
    (quantized("ui4, [], table = array<f32: 1.>"), "a table needs unsigned codes, and 16 entries"),
    (quantized(f"si4, [], table = array<f32: {'1., ' * 15}1.>"), "a table needs unsigned codes"),
    (quantized("si8, [], result = f64"), "'result' must be f32, bf16 or f16"),
    (quantized("si8, [<scale, group = 24>]"), "'group' is 24, but must be a multiple of 16"),
    (quantized("si8, [<scale>]"), "expected an operand for each factor"),
    (quantized("si8, [<scale>]", factors=SCALE), "but needs 1 values for each of 20 units"),
    (
        quantized("si8, []", gate="tensor<20x8xf32>"),
        "gate is quantized, so it needs a matrix of i8",
    ),
    (quantized("si8, []", gate="tensor<?x8xi8>"), "a matrix of i8 with a static shape"),
    (quantized("ui4, [], per_byte = 2"), "gate has 16 input features, but input has 8"),
    (quantized("ui4, [], per_byte = 2", PANELS), "panels take no 'per_byte'"),
    (quantized("ui4, []", PANELS, "tensor<2x2x16x8xi8>"), "panels of gate need steps of 4 bytes"),
    (
        quantized("ui4, [<scale>]", PANELS, "tensor<2x4x16x4xi8>", SCALE),
        "factor #0 of gate has rank 2, but its layout needs 4",
    ),
]:
    done = call("glu-opt", stdin=BLOCK.format(**VALID | changes))
    assert done.returncode == 1 and message in done.stderr, (changes, done.stderr)

# Only the generic form can leave out a factor.
valid = BLOCK.format(**VALID | quantized("si8, []"))
generic = optimize(valid, "--mlir-print-op-generic").replace("si8, []", "si8, [<scale>]")
done = call("glu-opt", stdin=generic)
assert done.returncode == 1 and "has 0 factors, but its layouts need 1" in done.stderr, done.stderr

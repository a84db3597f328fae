"""Each constraint of the block ops has a message that names the operand and the sizes."""

# REQUIRES: numpy
# RUN: %python %s

from support.runner import assert_refused, optimize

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
    optimize(BLOCK.format(**VALID | changes))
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
    ({"extent": "sideways"}, "expected uniform, per_unit, per_token, per_element, per_choice or"),
    ({"extent": "per_choice"}, "per_choice extra #0 of hidden needs experts"),
    ({"extent": "per_expert_unit"}, "per_expert_unit extra #0 of hidden needs experts"),
    ({"gate": "tensor<3x20x8xf32>"}, "gate has rank 3, but its layout needs 2"),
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
    assert_refused(BLOCK.format(**VALID | changes), message)

# Only the generic form can leave out a factor.
valid = BLOCK.format(**VALID | quantized("si8, []"))
generic = optimize(valid, "--mlir-print-op-generic").replace("si8, []", "si8, [<scale>]")
assert_refused(generic, "has 0 factors, but its layouts need 1")

MIXTURE = """
func.func @f(%x: {x}, %e: {experts}, %w: {shares}, %g: {gate}, %v: {value}, %d: {down},
    %b: {bias}, %y: {outs}, %scale: {scale}) {{
  %0 = glu.moe %x : {x} route(%e : {experts}, %w : {shares}) gate<{layout}>(%g : {gate}{factors})
      value<out_in>(%v : {value}) down<out_in>(%d : {down}) outs(%y : {outs}) {schedules}
      hidden with(%b : {bias} {extent}) {{
  ^bb0(%p: f32, %q: f32, %r: f32):
    glu.yield %q : f32
  }} {epilogue} -> {outs}
  return
}}"""
VALID_MIXTURE = VALID | {
    "experts": "tensor<5x2xi32>",
    "shares": "tensor<5x2xf16>",
    "gate": "tensor<3x20x8xf32>",
    "value": "tensor<3x20x8xf32>",
    "down": "tensor<3x8x20xf32>",
    "bias": "tensor<3x20xf32>",
    "extent": "per_expert_unit",
    "outs": "tensor<5x8xbf16>",
    "scale": "f32",
}
ROUNDING = """epilogue { ^bb0(%s: f32):
    %t = arith.truncf %s : f32 to bf16
    glu.yield %t : bf16 }"""


def scaled_by(scale):
    codes = quantized("si8, [<scale>]", gate="tensor<3x20x8xi8>", factors=f", %scale : {scale}")
    return codes | {"scale": scale}


for changes in [{}, scaled_by("tensor<3x20x1xf16>"), {"gate": "tensor<?x20x8xf32>"}]:
    optimize(MIXTURE.format(**VALID_MIXTURE | changes))
for changes, message in [
    ({"experts": "tensor<5x2xi16>"}, "must be tensor or memref of i32 or i64"),
    ({"shares": "tensor<5x2xi32>"}, "must be tensor or memref of f32, bf16 or f16"),
    ({"experts": "memref<5x2xi32>"}, "mixes tensors and memrefs"),
    ({"experts": "tensor<5xi32>"}, "the experts of route has rank 1, but needs 2"),
    ({"experts": "tensor<4x2xi32>"}, "route has 4 elements in dimension 0, but input has 5"),
    ({"shares": "tensor<5x3xf32>"}, "3 elements in dimension 1, but the experts of route has 2"),
    ({"gate": "tensor<20x8xf32>"}, "gate has rank 2, but its layout needs 3"),
    ({"gate": "tensor<f32>"}, "gate has rank 0, but its layout needs 3"),
    ({"layout": PANELS, "gate": "tensor<2x8x16x1xf32>"}, "rank 4, but its layout needs 5"),
    ({"layout": PANELS, "gate": "tensor<3x1x8x16x1xf32>"}, "not panels of 8 features and 20 units"),
    ({"value": "tensor<4x20x8xf32>"}, "value has 4 experts, but gate has 3"),
    ({"down": "tensor<2x8x20xf32>"}, "down has 2 experts, but gate has 3"),
    ({"down": "tensor<3x8x19xf32>"}, "down has 19 input features, but gate has 20"),
    (scaled_by("tensor<2x20x1xf16>"), "factor #0 of gate has 2 experts, but gate has 3"),
    (scaled_by("tensor<20x1xf16>"), "factor #0 of gate has rank 2, but its layout needs 3"),
    (scaled_by("tensor<3x20x2xf16>"), "but needs 1 values for each of 20 units"),
    (quantized("si8, []"), "gate has rank 2, but its layout needs 3"),
    ({"bias": "tensor<4x20xf32>"}, "of hidden has 4 elements in dimension 0, but gate has 3"),
    ({"bias": "tensor<20xf32>"}, "per_expert_unit extra #0 of hidden has rank 1, but needs 2"),
    ({"bias": "tensor<5x3xf32>", "extent": "per_choice"}, "but the experts of route has 2"),
    ({"outs": "tensor<5x2x8xf32>"}, "outs has rank 3, but needs 2"),
    ({"epilogue": ROUNDING}, "the epilogue yields 'bf16', but experts are added in f32"),
    (schedules(f"block 8, [{TILING}]"), "has 2 projections, but a schedule has 1 tilings"),
]:
    assert_refused(MIXTURE.format(**VALID_MIXTURE | changes), message)

PACK = """
func.func @f(%w: tensor<3x20x8xf32>, %p: {0}) {{
  %0 = glu.pack <out_in>(%w : tensor<3x20x8xf32>) outs(%p : {0}) -> {0}
  return
}}"""
optimize(PACK.format("tensor<3x2x8x16x1xf32>"))
assert_refused(PACK.format("tensor<2x2x8x16x1xf32>"), "differ in their number of experts")
assert_refused(PACK.format("tensor<2x8x16x1xf32>"), "outs has rank 4, but its layout needs 5")

//===- GluOps.td - The ops of the glu dialect -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_GLUOPS_TD
#define GLU_DIALECT_GLU_IR_GLUOPS_TD

include "glu/Dialect/Glu/IR/GluAttrs.td"
include "glu/Dialect/Glu/IR/GluInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Glu_Op<string mnemonic, list<Trait> traits = []>
    : Op<Glu_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

defvar Glu_Floats = [F32, BF16, F16];
def Glu_Shaped : AnyTypeOf<[RankedTensorOf<Glu_Floats>, MemRefOf<Glu_Floats>],
  "tensor or memref of f32, bf16 or f16", "::mlir::ShapedType">;
defvar Glu_Stored = Glu_Floats # [I8, I16, I32];
def Glu_Weight : AnyTypeOf<[RankedTensorOf<Glu_Stored>, MemRefOf<Glu_Stored>],
  "tensor or memref of f32, bf16, f16, i8, i16 or i32", "::mlir::ShapedType">;
def Glu_Indices : AnyTypeOf<[RankedTensorOf<[I32, I64]>, MemRefOf<[I32, I64]>],
  "tensor or memref of i32 or i64", "::mlir::ShapedType">;
def Glu_Extra : AnyTypeOf<[Glu_Shaped] # Glu_Floats,
  "scalar, tensor or memref of f32, bf16 or f16">;

class Glu_BlockOp<string mnemonic> : Glu_Op<mnemonic, [
    AttrSizedOperandSegments,
    IsolatedFromAbove,
    Glu_BlockOpInterface,
    DeclareOpInterfaceMethods<ConditionallySpeculatable>,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let results = (outs Optional<AnyRankedTensor>:$result);
  let hasRegionVerifier = 1;

  string inputFormat = "$input `:` type($input) `` ";
  string weightsFormat = [{
    $factors, type($factors), $gate, type($gate), $gate_layout,
    $value, type($value), $value_layout
  }];
  string hiddenFormat = [{
    `\n` ` ` ` ` ` ` ` ` `outs` `(` $init `:` type($init) `)`
    `` custom<Schedules>($schedules) attr-dict-with-keyword
    `\n` ` ` ` ` ` ` ` ` `hidden`
    `` custom<Extras>($hidden_extras, type($hidden_extras), $hidden_extents)
    $hidden
  }];
  string downFormat = ", $down, type($down), $down_layout";
  string epilogueFormat = [{
    `` custom<Epilogue>($epilogue_extras, type($epilogue_extras),
                        $epilogue_extents, $epilogue
  }];
  string resultFormat = "(`->` type($result)^)?";

  string blockDeclarations = [{
    SmallVector<Projection, 2> getProjections();
    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  let extraClassDeclaration = blockDeclarations;
}

def Glu_GatedMatmulOp : Glu_BlockOp<"gated_matmul"> {
  let summary = "Two projections of one input, joined by a scalar gate";
  let description = [{
    For each token `t` and unit `u`:

    ```
    result[t, u] = hidden(sum_k input[t, k] * gate[k, u],
                          sum_k input[t, k] * value[k, u], extras...)
    ```

    Sums are taken in f32, in any order, so the first arguments of `hidden` are
    f32 whatever the operands' types. One argument for each extra follows. A
    bias is a `per_unit` extra. The region holds scalar ops without side effects
    and yields the element type of `outs`, which is overwritten and must not
    overlap another operand.

    Without `value`, the region has one sum, and the op is a matmul followed by
    an elementwise function.

    With the attribute `glu.int8_activations`, a kernel may round the input of a
    projection whose weights are all quantized to int8, with a scale for each 32
    features.

    ```mlir
    %h = glu.gated_matmul %x : tensor<?x576xf32>
        gate<out_in, first_half>(%w : tensor<3072x576xf32>)
        value<out_in, second_half>(%w : tensor<3072x576xf32>)
        outs(%init : tensor<?x1536xf32>)
        hidden with(%b : tensor<1536xf32> per_unit) {
    ^bb0(%g: f32, %v: f32, %bias: f32):
      %biased = arith.addf %g, %bias : f32
      %a = glu.gelu %biased : f32
      %p = arith.mulf %a, %v : f32
      glu.yield %p : f32
    } -> tensor<?x1536xf32>
    ```
  }];
  let arguments = (ins
    Glu_Shaped:$input,
    Glu_Weight:$gate,
    Optional<Glu_Weight>:$value,
    Variadic<Glu_Extra>:$hidden_extras,
    Glu_Shaped:$init,
    Variadic<Glu_Weight>:$factors,
    Glu_LayoutAttr:$gate_layout,
    OptionalAttr<Glu_LayoutAttr>:$value_layout,
    Glu_ExtentArrayAttr:$hidden_extents,
    OptionalAttr<Glu_ScheduleArrayAttr>:$schedules
  );
  let regions = (region SizedRegion<1>:$hidden);
  let builders = [
    // The caller fills the region.
    OpBuilder<(ins "Value":$input, "const Projection &":$up, "Value":$init)>
  ];
  let assemblyFormat = inputFormat # "custom<Weights>(" # weightsFormat # ")" #
                       hiddenFormat # resultFormat;
}

def Glu_FfnOp : Glu_BlockOp<"ffn"> {
  let summary = "A gated feed-forward block";
  let description = [{
    A `glu.gated_matmul`, whose result `h` has the type that `hidden` yields,
    followed by the down projection:

    ```
    result[t, n] = epilogue(sum_u h[t, u] * down[u, n], extras...)
    ```

    The epilogue runs once on each finished f32 sum: a bias, a scale, a
    residual. When it is left out, the sum is rounded to the element type of
    `outs`. Without `value`, this is the plain two-matrix block.

    ```mlir
    %y = glu.ffn %x : tensor<?x576xbf16>
        gate<out_in>(%wg : tensor<1536x576xbf16>)
        value<out_in>(%wv : tensor<1536x576xbf16>)
        down<out_in>(%wd : tensor<576x1536xbf16>)
        outs(%init : tensor<?x576xf32>)
        hidden {
    ^bb0(%g: f32, %v: f32):
      %a = glu.swish %g : f32
      %p = arith.mulf %a, %v : f32
      %h = arith.truncf %p : f32 to bf16
      glu.yield %h : bf16
    } epilogue with(%skip : tensor<?x576xf32> per_element) {
    ^bb0(%sum: f32, %residual: f32):
      %s = arith.addf %sum, %residual : f32
      glu.yield %s : f32
    } -> tensor<?x576xf32>
    ```
  }];
  let arguments = (ins
    Glu_Shaped:$input,
    Glu_Weight:$gate,
    Optional<Glu_Weight>:$value,
    Glu_Weight:$down,
    Variadic<Glu_Extra>:$hidden_extras,
    Variadic<Glu_Extra>:$epilogue_extras,
    Glu_Shaped:$init,
    Variadic<Glu_Weight>:$factors,
    Glu_LayoutAttr:$gate_layout,
    OptionalAttr<Glu_LayoutAttr>:$value_layout,
    Glu_LayoutAttr:$down_layout,
    Glu_ExtentArrayAttr:$hidden_extents,
    Glu_ExtentArrayAttr:$epilogue_extents,
    OptionalAttr<Glu_ScheduleArrayAttr>:$schedules
  );
  let regions = (region SizedRegion<1>:$hidden, SizedRegion<1>:$epilogue);
  let builders = [
    // The caller fills the regions.
    OpBuilder<(ins "Value":$input, "const Projection &":$up,
                   "const Projection &":$down, "Value":$init)>
  ];
  let assemblyFormat = inputFormat # "custom<Weights>(" # weightsFormat #
                       downFormat # ")" # hiddenFormat # epilogueFormat #
                       ", ref(type($init)))" # resultFormat;
}

def Glu_MoeOp : Glu_BlockOp<"moe"> {
  let summary = "A mixture of gated feed-forward blocks";
  let description = [{
    Each weight is a stack of `E` matrices, one for each expert. `route` gives,
    for each token, the indices of its chosen experts and their weights:

    ```
    result[t, n] = sum_j weights[t, j] * ffn(input[t], expert experts[t, j])[n]
    ```

    `ffn` is `glu.ffn` with an epilogue that yields f32. The sum over `j` is taken
    in f32, in any order, and rounded to the element type of `outs`.

    A token may choose an expert twice. The index `E` with a weight of zero
    chooses none and adds nothing. Any other index outside `0` to `E - 1` fails
    the call.

    ```mlir
    %y = glu.moe %x : tensor<?x2048xbf16>
        route(%experts : tensor<?x8xi64>, %weights : tensor<?x8xf32>)
        gate<out_in, first_half>(%w : tensor<128x1536x2048xbf16>)
        value<out_in, second_half>(%w : tensor<128x1536x2048xbf16>)
        down<out_in>(%wd : tensor<128x2048x768xbf16>)
        outs(%init : tensor<?x2048xbf16>)
        hidden {
    ^bb0(%g: f32, %v: f32):
      %a = glu.swish %g : f32
      %p = arith.mulf %a, %v : f32
      %h = arith.truncf %p : f32 to bf16
      glu.yield %h : bf16
    } epilogue with(%b : tensor<128x2048xf32> per_expert_unit) {
    ^bb0(%sum: f32, %bias: f32):
      %s = arith.addf %sum, %bias : f32
      glu.yield %s : f32
    } -> tensor<?x2048xbf16>
    ```
  }];
  let arguments = (ins
    Glu_Shaped:$input,
    Glu_Indices:$experts,
    Glu_Shaped:$expert_weights,
    Glu_Weight:$gate,
    Optional<Glu_Weight>:$value,
    Glu_Weight:$down,
    Variadic<Glu_Extra>:$hidden_extras,
    Variadic<Glu_Extra>:$epilogue_extras,
    Glu_Shaped:$init,
    Variadic<Glu_Weight>:$factors,
    Glu_LayoutAttr:$gate_layout,
    OptionalAttr<Glu_LayoutAttr>:$value_layout,
    Glu_LayoutAttr:$down_layout,
    Glu_ExtentArrayAttr:$hidden_extents,
    Glu_ExtentArrayAttr:$epilogue_extents,
    OptionalAttr<Glu_ScheduleArrayAttr>:$schedules
  );
  let regions = (region SizedRegion<1>:$hidden, SizedRegion<1>:$epilogue);
  let builders = [
    // The caller fills the regions.
    OpBuilder<(ins "Value":$input, "Value":$experts, "Value":$expertWeights,
                   "const Projection &":$up, "const Projection &":$down,
                   "Value":$init)>
  ];
  let assemblyFormat = inputFormat # [{
    `\n` ` ` ` ` ` ` ` ` `route` `(` $experts `:` type($experts) `,`
    $expert_weights `:` type($expert_weights) `)` ``
  }] # "custom<Weights>(" # weightsFormat # downFormat # ")" # hiddenFormat #
      epilogueFormat # ")" # resultFormat;
  let extraClassDeclaration = blockDeclarations # [{
    std::optional<Routing> getRouting();
  }];
}

def Glu_PackOp : Glu_Op<"pack", [
    DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Rewrite a weight as panels";
  let description = [{
    Writes the matrix that `source` holds to `outs` in the `panels` or `compact`
    layout, with the same element type. The shapes are static. Of a quantized
    weight, this packs the codes; each factor is a matrix that is packed by itself.
    A stack of matrices becomes a stack of panels.

    ```mlir
    %p = glu.pack <out_in, odd>(%w : tensor<40x7xbf16>)
        outs(%init : tensor<2x4x16x2xbf16>) -> tensor<2x4x16x2xbf16>
    ```
  }];
  let arguments = (ins Glu_Weight:$source, Glu_Weight:$init,
                       Glu_LayoutAttr:$source_layout, UnitAttr:$compact);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = [{
    $source_layout `` `(` $source `:` type($source) `)`
    (`compact` $compact^)? `outs` `(` $init `:` type($init) `)` attr-dict
    (`->` type($result)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Weight getSourceWeight();
    Weight getPackedWeight();
    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
}

def Glu_YieldOp : Glu_Op<"yield", [
    Pure, ReturnLike, Terminator,
    ParentOneOf<["GatedMatmulOp", "FfnOp", "MoeOp"]>]> {
  let summary = "The value of a scalar region";
  let arguments = (ins AnyTypeOf<Glu_Floats>:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Named activations
//===----------------------------------------------------------------------===//

class Glu_ActivationOp<string mnemonic, string formula>
    : Glu_Op<mnemonic, [Pure, SameOperandsAndResultType] #
                       ElementwiseMappable.traits> {
  let summary = "`" # formula # "`";
  let arguments = (ins FloatLike:$operand);
  let results = (outs FloatLike:$result);
  let assemblyFormat = "$operand attr-dict `:` type($result)";
}

def Glu_SigmoidOp : Glu_ActivationOp<"sigmoid", "1 / (1 + exp(-x))">;

def Glu_SwishOp : Glu_ActivationOp<"swish", "x * sigmoid(beta * x)"> {
  let description = [{
    With the default `beta` of 1 this is SiLU.
  }];
  let arguments = (ins FloatLike:$operand,
                       DefaultValuedAttr<F32Attr, "1.0f">:$beta);
  let assemblyFormat = "$operand (`beta` $beta^)? attr-dict `:` type($result)";
}

def Glu_GeluOp : Glu_ActivationOp<"gelu", "x/2 * (1 + erf(x / sqrt(2)))">;

def Glu_GeluTanhOp : Glu_ActivationOp<"gelu_tanh",
    "x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 * x^3)))">;

//===----------------------------------------------------------------------===//
// The caller's context
//===----------------------------------------------------------------------===//

def Glu_ThreadCountOp : Glu_Op<"thread_count", [Pure]> {
  let summary = "How many threads the caller offers";
  let description = [{
    At least 1, and the same throughout one call of an entry point. Kernels
    divide their work by it.
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // GLU_DIALECT_GLU_IR_GLUOPS_TD

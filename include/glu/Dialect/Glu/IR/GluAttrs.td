//===- GluAttrs.td - Layouts and schedules --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_GLUATTRS_TD
#define GLU_DIALECT_GLU_IR_GLUATTRS_TD

include "glu/Dialect/Glu/IR/GluDialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

class Glu_Attr<string name, string attrMnemonic> : AttrDef<Glu_Dialect, name> {
  let mnemonic = attrMnemonic;
}

class Glu_Enum<string name, string summary, list<EnumCase> cases>
    : I32Enum<name, summary, cases> {
  let cppNamespace = "::mlir::glu";
}

def Glu_Order : Glu_Enum<"Order", "order of a weight's elements", [
  I32EnumCase<"InOut", 0, "in_out">,
  I32EnumCase<"OutIn", 1, "out_in">,
  I32EnumCase<"Panels", 2, "panels">,
  I32EnumCase<"Compact", 3, "compact">
]>;

def Glu_Part : Glu_Enum<"Part", "the units of a weight that are used", [
  I32EnumCase<"Whole", 0, "whole">,
  I32EnumCase<"FirstHalf", 1, "first_half">,
  I32EnumCase<"SecondHalf", 2, "second_half">,
  I32EnumCase<"Even", 3, "even">,
  I32EnumCase<"Odd", 4, "odd">
]>;

def Glu_PartParameter : EnumParameter<Glu_Part> {
  let defaultValue = "Part::Whole";
}

def Glu_Role : Glu_Enum<"Role", "what a factor does to a code", [
  I32EnumCase<"Scale", 0, "scale">,
  I32EnumCase<"Zero", 1, "zero">,
  I32EnumCase<"Offset", 2, "offset">
]>;

def Glu_FactorAttr : Glu_Attr<"Factor", "factor"> {
  let summary = "An operand that helps to decode a quantized weight";
  let description = [{
    It has one value for each unit and each `group` features, which is a multiple
    of 16; the last group may be short. Without `group`, it has one value for each
    unit. Either way it is a matrix of groups x units, in the order and part of
    its weight. It holds floats, or integers that are signed by default.

    ```mlir
    #glu.factor<scale, group = 32>
    #glu.factor<zero, is_unsigned = true>
    ```
  }];
  let parameters = (ins
    EnumParameter<Glu_Role>:$role,
    DefaultValuedParameter<"int64_t", "0">:$group,
    DefaultValuedParameter<"bool", "false">:$is_unsigned
  );
  let assemblyFormat = "`<` $role (`,` struct($group, $is_unsigned)^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The values that a unit has.
    int64_t countGroups(int64_t features) const {
      return getGroup() ? (features + getGroup() - 1) / getGroup() : 1;
    }
  }];
}

def Glu_QuantizationAttr : Glu_Attr<"Quantization", "quantization"> {
  let summary = "How codes stand for weights";
  let description = [{
    A code has 4, 5, 6 or 8 bits. Its number is its value or, with a `table`, the
    entry at that position. With the factors of its group, in f32:

    ```
    weight = (number - zero - sum of zeros) * product of scales + product of offsets
    ```

    Terms that have no factor are left out. A weight is then rounded to `result`,
    unless a kernel drops that rounding.

    The operand has a static shape and holds i8. A byte has a code in its low
    bits, and the others are ignored. With `per_byte = 2` it has the codes of two
    neighbouring features, the first in its low half.

    In `panels`, codes count from their lowest value, and `k` is 4. Each 32
    features of a unit take as many words of four bytes as a code has bits. The
    low 4 bits of all codes (or all 8) come first, then the remaining 1 or 2.
    Feature `4q + j` lies in byte `j`, and rising `q` fill a word from its low
    bits up before they go on to the next.

    ```mlir
    // Q4_0 and Q4_K of GGUF, and MXFP4 with its scales halved.
    #glu.quantization<ui4, [<scale, group = 32>], zero = 8>
    #glu.quantization<ui4, [<scale, group = 256>, <scale, group = 32>,
                            <offset, group = 256>, <offset, group = 32>]>
    #glu.quantization<ui4, [<scale, group = 32>],
        table = array<f32: 0., 1., 2., 3., 4., 6., 8., 12.,
                           0., -1., -2., -3., -4., -6., -8., -12.>>
    ```
  }];
  let parameters = (ins
    "IntegerType":$codeType,
    OptionalArrayRefParameter<"FactorAttr">:$factors,
    DefaultValuedParameter<"int64_t", "1">:$per_byte,
    DefaultValuedParameter<"int64_t", "0">:$zero,
    OptionalParameter<"DenseF32ArrayAttr">:$table,
    DefaultValuedParameter<"Type", "Float32Type::get($_ctxt)">:$result
  );
  let assemblyFormat = [{
    `<` $codeType `,` `[` (`]`) : ($factors^ `]`)?
    (`,` struct($per_byte, $zero, custom<Table>($table), $result)^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getBits() const { return getCodeType().getWidth(); }
    /// The bit to flip so that codes count from their lowest value.
    int64_t getSignBit() const {
      return getCodeType().isSigned() ? 1 << (getBits() - 1) : 0;
    }
    /// What to subtract from such a code, or from its entry in the table.
    int64_t getBiasedZero() const { return getZero() + getSignBit(); }
  }];
}

def Glu_LayoutAttr : Glu_Attr<"Layout", "layout"> {
  let summary = "How a weight operand holds its matrix";
  let description = [{
    For a matrix that takes `K` features to `N` units:

    | Order | Shape of the operand | Written by |
    |---|---|---|
    | `in_out` | `K x N` | JAX |
    | `out_in` | `N x K` | PyTorch |
    | `panels` | `ceil(N/n) x ceil(K/k) x n x k`, padded with zeros | `--glu-pack` |
    | `compact` | like `panels`, with `K` rounded up to 8 and one more step | `--glu-pack` |

    A `compact` operand holds panels or, if `glu.pack` found that they allow it,
    the same values in 12 bits each. Only a CPU kernel can read it.

    With a part (`first_half`, `second_half`, `even` or `odd`), the operand has
    `2N` units and the matrix is those `N` of them. Panels state `K` and `N`,
    which their padding hides. A quantized weight is followed by one operand for
    each of its factors. In `glu.moe`, all have a leading dimension of experts.

    ```mlir
    #glu.layout<out_in>
    #glu.layout<in_out, second_half>
    #glu.layout<panels of [576, 1536]>
    #glu.layout<out_in as <si8, [<scale>]>>
    ```
  }];
  let parameters = (ins
    EnumParameter<Glu_Order>:$order,
    Glu_PartParameter:$part,
    OptionalArrayRefParameter<"int64_t">:$matrixShape,
    OptionalParameter<"QuantizationAttr">:$quantization
  );
  let builders = [
    AttrBuilder<(ins "Order":$order, CArg<"Part", "Part::Whole">:$part,
                     CArg<"QuantizationAttr", "{}">:$quantization), [{
      return $_get($_ctxt, order, part, ArrayRef<int64_t>(), quantization);
    }]>
  ];
  let assemblyFormat = [{
    `<` $order (`,` $part^)? (`of` ` ` `[` $matrixShape^ `]`)?
    (`as` $quantization^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isCompact() const { return getOrder() == Order::Compact; }
    /// Whether `glu.pack` wrote it.
    bool isPanels() const { return getOrder() == Order::Panels || isCompact(); }
    bool isInterleaved() const {
      return getPart() == Part::Even || getPart() == Part::Odd;
    }
    /// A matrix's dimensions of features and of units. Not for panels.
    unsigned getFeatureDim() const { return getOrder() == Order::OutIn; }
    unsigned getUnitDim() const { return getOrder() == Order::InOut; }
  }];
}

def Glu_Extent : Glu_Enum<"Extent", "what an extra operand varies with", [
  I32EnumCase<"Uniform", 0, "uniform">,
  I32EnumCase<"PerUnit", 1, "per_unit">,
  I32EnumCase<"PerToken", 2, "per_token">,
  I32EnumCase<"PerElement", 3, "per_element">,
  I32EnumCase<"PerChoice", 4, "per_choice">,
  I32EnumCase<"PerExpertUnit", 5, "per_expert_unit">
]>;

def Glu_ExtentAttr : EnumAttr<Glu_Dialect, Glu_Extent, "extent"> {
  let assemblyFormat = "`<` $value `>`";
  let description = [{
    | Extent | Shape | Example |
    |---|---|---|
    | `uniform` | a scalar, or rank 0 | a scale |
    | `per_unit` | the units | a bias, a learned beta |
    | `per_token` | the input's leading dimensions | a mask |
    | `per_element` | the leading dimensions, then the units | a residual |
    | `per_choice` | the leading dimensions, then the chosen experts | a scale of an expert's input |
    | `per_expert_unit` | the experts, then the units | each expert's bias |

    The last two are for `glu.moe` only.
  }];
}

def Glu_ExtentArrayAttr : TypedArrayAttrBase<Glu_ExtentAttr, "extents">;

def Glu_Form : Glu_Enum<"Form", "how a register tile reads its weights", [
  I32EnumCase<"Outer", 0, "outer">,
  I32EnumCase<"Inner", 1, "inner">,
  I32EnumCase<"Staged", 2, "staged">
]>;

def Glu_TilingAttr : Glu_Attr<"Tiling", "tiling"> {
  let summary = "The loop nest of one projection";
  let description = [{
    A register tile has `tokens x vectors` accumulators. It sums `depth`
    features at a time, and `width` units are finished together. Weights are
    fetched `prefetch` features ahead; 0 leaves that to the hardware. The staged
    form always fetches its next tile.

    | Form | An accumulator's lanes are | Reads |
    |---|---|---|
    | `outer` | neighbouring units | `panels` and `in_out` weights as they lie |
    | `inner` | partial sums of one unit | `out_in` weights as they lie |
    | `staged` | neighbouring units | any weight, through a panel in the cache |
  }];
  let parameters = (ins
    EnumParameter<Glu_Form>:$form,
    "int64_t":$tokens,
    "int64_t":$vectors,
    "int64_t":$depth,
    "int64_t":$width,
    DefaultValuedParameter<"int64_t", "0">:$prefetch
  );
  let assemblyFormat =
      "`<` $form `,` struct($tokens, $vectors, $depth, $width, $prefetch) `>`";
  let genVerifyDecl = 1;
}

def Glu_ScheduleAttr : Glu_Attr<"Schedule", "schedule"> {
  let summary = "How a block runs on a CPU";
  let description = [{
    Tokens pass through the block `block` at a time, with one tiling for each
    projection. An op has a list of schedules and takes, at run time, the first
    whose `up_to` is at least the token count. The last has no `up_to`.

    ```mlir
    #glu.schedule<up_to 8, block 8, [
        <inner, tokens = 4, vectors = 4, depth = 512, width = 16>]>
    ```
  }];
  let parameters = (ins
    OptionalParameter<"std::optional<int64_t>">:$upTo,
    "int64_t":$block,
    ArrayRefParameter<"TilingAttr">:$tilings
  );
  let assemblyFormat =
      "`<` (`up_to` $upTo^ `,` ` `)? `` `block` $block `,` `[` $tilings `]` `>`";
  let genVerifyDecl = 1;
}

def Glu_GpuForm : Glu_Enum<"GpuForm", "how a thread block multiplies", [
  I32EnumCase<"Warps", 0, "warps">,
  I32EnumCase<"Cooperative", 1, "cooperative">,
  I32EnumCase<"PingPong", 2, "ping_pong">
]>;

def Glu_GpuTilingAttr : Glu_Attr<"GpuTiling", "gpu_tiling"> {
  let summary = "The GPU kernel of one projection";
  let description = [{
    A thread block finishes tiles of `tokens x units`. Operands pass through
    shared memory `depth` features at a time, in a ring of `stages` buffers.

    | Form | Instructions | A tile belongs to |
    |---|---|---|
    | `warps` | `cp.async`; `mma.sync`, or f32 FMA | a grid of warps, over tokens, units and features |
    | `cooperative` | TMA, `wgmma` | two warpgroups, each with half of its tokens |
    | `ping_pong` | TMA, `wgmma` | one warpgroup, which finishes it while the other multiplies |

    In the first form, `split` blocks share the features of a tile, and their
    sums are added in a fixed order. In the others, a `cluster` of blocks shares
    its weights, and `fallback` runs when TMA cannot address an operand.

    ```mlir
    #glu.gpu_tiling<cooperative, tokens = 128, units = 128, depth = 64, stages = 4,
        fallback = <warps [2, 2, 1], tokens = 128, units = 64, depth = 32, stages = 4>>
    ```
  }];
  let parameters = (ins
    EnumParameter<Glu_GpuForm>:$form,
    OptionalArrayRefParameter<"int64_t">:$warps,
    "int64_t":$tokens,
    "int64_t":$units,
    "int64_t":$depth,
    "int64_t":$stages,
    DefaultValuedParameter<"int64_t", "1">:$split,
    DefaultValuedParameter<"int64_t", "1">:$cluster,
    OptionalParameter<"GpuTilingAttr">:$fallback
  );
  let assemblyFormat = [{
    `<` $form (` ` `[` $warps^ `]`)? `,`
    struct($tokens, $units, $depth, $stages, $split, $cluster, $fallback) `>`
  }];
  let genVerifyDecl = 1;
}

def Glu_GpuScheduleAttr : Glu_Attr<"GpuSchedule", "gpu_schedule"> {
  let summary = "How a block runs on a GPU";
  let description = [{
    One kernel for each projection. `up_to` works as in `#glu.schedule`. An op's
    schedules are all for CPUs or all for GPUs; a planner replaces those of the
    other kind.

    ```mlir
    #glu.gpu_schedule<up_to 8, [
        <warps [1, 1, 4], tokens = 8, units = 16, depth = 128, stages = 4>]>
    ```
  }];
  let parameters = (ins
    OptionalParameter<"std::optional<int64_t>">:$upTo,
    ArrayRefParameter<"GpuTilingAttr">:$tilings
  );
  let assemblyFormat = "`<` (`up_to` $upTo^ `,` ` `)? `` `[` $tilings `]` `>`";
  let genVerifyDecl = 1;
}

def Glu_ScheduleArrayAttr : TypedArrayAttrBase<
    AnyAttrOf<[Glu_ScheduleAttr, Glu_GpuScheduleAttr]>, "schedules">;

#endif // GLU_DIALECT_GLU_IR_GLUATTRS_TD

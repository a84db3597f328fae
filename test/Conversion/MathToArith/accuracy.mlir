// Runs the expansions against libm in f64. Without --stride, the program tries
// every f32, which takes minutes.
// RUN: glu-opt %s --glu-expand-math --convert-to-llvm \
// RUN:   | mlir-translate --mlir-to-llvmir \
// RUN:   | llc -O2 -mcpu=native -relocation-model=pic -filetype=obj -o %t.o
// RUN: %cxx -std=c++17 -O2 -march=native %S/Inputs/sweep.cpp %t.o -o %t
// RUN: %t --stride=509

!v = vector<4xf32>

func.func @expanded_sigmoid(%x: !v) -> !v {
  %y = glu.sigmoid %x : !v
  return %y : !v
}

func.func @expanded_swish(%x: !v) -> !v {
  %y = glu.swish %x : !v
  return %y : !v
}

func.func @expanded_swish_1702(%x: !v) -> !v {
  %y = glu.swish %x beta 1.702 : !v
  return %y : !v
}

func.func @expanded_swish_negative(%x: !v) -> !v {
  %y = glu.swish %x beta -0.3 : !v
  return %y : !v
}

func.func @expanded_gelu(%x: !v) -> !v {
  %y = glu.gelu %x : !v
  return %y : !v
}

func.func @expanded_gelu_tanh(%x: !v) -> !v {
  %y = glu.gelu_tanh %x : !v
  return %y : !v
}

func.func @expanded_exp(%x: !v) -> !v {
  %y = math.exp %x : !v
  return %y : !v
}

func.func @expanded_exp2(%x: !v) -> !v {
  %y = math.exp2 %x : !v
  return %y : !v
}

func.func @expanded_expm1(%x: !v) -> !v {
  %y = math.expm1 %x : !v
  return %y : !v
}

func.func @expanded_log(%x: !v) -> !v {
  %y = math.log %x : !v
  return %y : !v
}

func.func @expanded_log2(%x: !v) -> !v {
  %y = math.log2 %x : !v
  return %y : !v
}

func.func @expanded_log1p(%x: !v) -> !v {
  %y = math.log1p %x : !v
  return %y : !v
}

func.func @expanded_tanh(%x: !v) -> !v {
  %y = math.tanh %x : !v
  return %y : !v
}

func.func @expanded_erf(%x: !v) -> !v {
  %y = math.erf %x : !v
  return %y : !v
}

func.func @expanded_erfc(%x: !v) -> !v {
  %y = math.erfc %x : !v
  return %y : !v
}

func.func @expanded_rsqrt(%x: !v) -> !v {
  %y = math.rsqrt %x : !v
  return %y : !v
}

func.func @expanded_cube(%x: !v) -> !v {
  %n = arith.constant dense<3.0> : !v
  %y = math.powf %x, %n : !v
  return %y : !v
}

func.func @expanded_power_8(%x: !v) -> !v {
  %n = arith.constant dense<8.0> : !v
  %y = math.powf %x, %n : !v
  return %y : !v
}

func.func @expanded_power_minus_4(%x: !v) -> !v {
  %n = arith.constant dense<-4> : vector<4xi64>
  %y = math.fpowi %x, %n : !v, vector<4xi64>
  return %y : !v
}

func.func @expanded_round_bf16(%x: !v) -> !v {
  %narrow = arith.truncf %x : !v to vector<4xbf16>
  %y = arith.extf %narrow : vector<4xbf16> to !v
  return %y : !v
}

// The factor moves exact ties to one side, by less than f32 can hold.
func.func @expanded_round_f64_bf16(%x: !v) -> !v {
  %factor = arith.constant dense<1.000000000001> : vector<4xf64>
  %wide = arith.extf %x : !v to vector<4xf64>
  %nudged = arith.mulf %wide, %factor : vector<4xf64>
  %narrow = arith.truncf %nudged : vector<4xf64> to vector<4xbf16>
  %y = arith.extf %narrow : vector<4xbf16> to !v
  return %y : !v
}

// The factor moves exact ties to one side, by less than f32 can hold.
func.func @expanded_round_f64_f16(%x: !v) -> !v {
  %factor = arith.constant dense<1.000000000001> : vector<4xf64>
  %wide = arith.extf %x : !v to vector<4xf64>
  %nudged = arith.mulf %wide, %factor : vector<4xf64>
  %narrow = arith.truncf %nudged : vector<4xf64> to vector<4xf16>
  %y = arith.extf %narrow : vector<4xf16> to !v
  return %y : !v
}

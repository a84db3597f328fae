// RUN: glu-opt %s --glu-expand-math | FileCheck %s
// RUN: glu-opt %s --glu-expand-math --remarks-filter=glu-expand-math -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK --implicit-check-not=remark:

// CHECK-LABEL: @each_rounding_is_kept
// CHECK:      %[[X:.*]] = arith.extf %arg0 : f16 to f32
// CHECK:      %[[SUM:.*]] = arith.addf %[[X]], %{{.*}} : f32
// CHECK-NEXT: %[[ROUNDED:.*]] = arith.truncf %[[SUM]] : f32 to f16
// CHECK-NEXT: arith.extf %[[ROUNDED]] : f16 to f32
// CHECK:      arith.cmpf olt, %{{.*}} : f32
func.func @each_rounding_is_kept(%x: f16, %y: f16) -> i1 {
  %sum = arith.addf %x, %y : f16
  %less = arith.cmpf olt, %sum, %y : f16
  return %less : i1
}

// CHECK-LABEL: @exponent_behind_casts
// CHECK-NOT: math.
// CHECK-COUNT-2: arith.mulf {{.*}} : vector<8xf32>
// CHECK-NOT: math.
func.func @exponent_behind_casts(%x: vector<8xbf16>) -> vector<8xbf16> {
  %three = arith.constant 3 : i64
  %real = arith.sitofp %three : i64 to bf16
  %lanes = vector.broadcast %real : bf16 to vector<8xbf16>
  %y = math.powf %x, %lanes : vector<8xbf16>
  return %y : vector<8xbf16>
}

// CHECK-LABEL: @f64_keeps_the_formula
// CHECK: math.erf %{{.*}} : f64
func.func @f64_keeps_the_formula(%x: f64) -> f64 {
  // REMARK: :[[#@LINE+1]]:{{.*}} remark: {{.*}}math.erf on f64 calls the math library
  %y = glu.gelu %x : f64
  return %y : f64
}

// CHECK-LABEL: @zero_beta
// CHECK-NOT: glu.
// CHECK: arith.divf
func.func @zero_beta(%x: f32) -> f32 {
  %y = glu.swish %x beta 0.0 : f32
  return %y : f32
}

// CHECK-LABEL: @left_for_libm
// CHECK: math.sin
// CHECK: math.powf
// CHECK: math.powf
// CHECK: math.copysign
func.func @left_for_libm(%x: f32, %n: i32) -> f32 {
  %fraction = arith.constant 2.5 : f32
  // REMARK: :[[#@LINE+1]]:{{.*}} remark: {{.*}}math.sin on f32 calls the math library
  %a = math.sin %x : f32
  // REMARK: :[[#@LINE+1]]:{{.*}} remark: {{.*}}math.powf on f32
  %b = math.powf %a, %fraction : f32
  // REMARK: :[[#@LINE+1]]:{{.*}} remark: {{.*}}math.powf on f32
  %c = math.fpowi %b, %n : f32, i32
  return %c : f32
}

// No target calls a helper or libm for narrow floats or expanded functions.
// RUN: glu-opt %s --glu-expand-math --convert-to-llvm | mlir-translate --mlir-to-llvmir \
// RUN:   | opt -O2 -o %t.bc
// RUN: llc %t.bc -mtriple=x86_64 -mcpu=x86-64-v3 -filetype=obj -o - | llvm-nm - \
// RUN:   | FileCheck %s --implicit-check-not=" U "
// RUN: llc %t.bc -mtriple=x86_64 -mcpu=znver4 -filetype=obj -o - | llvm-nm - \
// RUN:   | FileCheck %s --implicit-check-not=" U "
// RUN: llc %t.bc -mtriple=aarch64 -mcpu=cortex-a57 -filetype=obj -o - | llvm-nm - \
// RUN:   | FileCheck %s --implicit-check-not=" U "

// CHECK: T vector_f16

func.func @scalar_bf16(%wide: !llvm.ptr, %narrow: !llvm.ptr) {
  %w = llvm.load %wide : !llvm.ptr -> f64
  %x = llvm.load %narrow : !llvm.ptr -> bf16
  %y = arith.truncf %w : f64 to bf16
  %a = glu.gelu %x : bf16
  %less = arith.cmpf olt, %a, %y : bf16
  %picked = arith.select %less, %x, %y : i1, bf16
  %p = arith.maximumf %picked, %a : bf16
  %back = arith.extf %p : bf16 to f64
  llvm.store %picked, %narrow : bf16, !llvm.ptr
  llvm.store %back, %wide : f64, !llvm.ptr
  return
}

func.func @vector_bf16(%wide: !llvm.ptr, %narrow: !llvm.ptr) {
  %w = llvm.load %wide : !llvm.ptr -> vector<8xf64>
  %x = llvm.load %narrow : !llvm.ptr -> vector<8xbf16>
  %y = arith.truncf %w : vector<8xf64> to vector<8xbf16>
  %a = glu.gelu %x : vector<8xbf16>
  %less = arith.cmpf olt, %a, %y : vector<8xbf16>
  %picked = arith.select %less, %x, %y : vector<8xi1>, vector<8xbf16>
  %p = arith.maximumf %picked, %a : vector<8xbf16>
  %back = arith.extf %p : vector<8xbf16> to vector<8xf64>
  llvm.store %picked, %narrow : vector<8xbf16>, !llvm.ptr
  llvm.store %back, %wide : vector<8xf64>, !llvm.ptr
  return
}

func.func @scalar_f16(%wide: !llvm.ptr, %narrow: !llvm.ptr) {
  %w = llvm.load %wide : !llvm.ptr -> f64
  %x = llvm.load %narrow : !llvm.ptr -> f16
  %y = arith.truncf %w : f64 to f16
  %a = glu.gelu %x : f16
  %less = arith.cmpf olt, %a, %y : f16
  %picked = arith.select %less, %x, %y : i1, f16
  %p = arith.maximumf %picked, %a : f16
  %back = arith.extf %p : f16 to f64
  llvm.store %picked, %narrow : f16, !llvm.ptr
  llvm.store %back, %wide : f64, !llvm.ptr
  return
}

func.func @vector_f16(%wide: !llvm.ptr, %narrow: !llvm.ptr) {
  %w = llvm.load %wide : !llvm.ptr -> vector<8xf64>
  %x = llvm.load %narrow : !llvm.ptr -> vector<8xf16>
  %y = arith.truncf %w : vector<8xf64> to vector<8xf16>
  %a = glu.gelu %x : vector<8xf16>
  %less = arith.cmpf olt, %a, %y : vector<8xf16>
  %picked = arith.select %less, %x, %y : vector<8xi1>, vector<8xf16>
  %p = arith.maximumf %picked, %a : vector<8xf16>
  %back = arith.extf %p : vector<8xf16> to vector<8xf64>
  llvm.store %picked, %narrow : vector<8xf16>, !llvm.ptr
  llvm.store %back, %wide : vector<8xf64>, !llvm.ptr
  return
}

// DEFINE: %{example} = %{source}/docs/examples/swiglu.mlir

// RUN: glu-run %{example} --check --tokens=3 --remarks 2>%t.remarks | FileCheck %s --check-prefix=F32
// RUN: FileCheck %s --check-prefix=REMARK --implicit-check-not=remark: < %t.remarks
// RUN: glu-opt %{example} --glu-fuse --emit-bytecode -o %t.mlirbc
// RUN: glu-run %t.mlirbc --check --tokens=0 | FileCheck %s --check-prefix=F32
// F32: check passed: result 0 has error {{.*}} the tolerance is 1.0e-04
// REMARK: swiglu.mlir:{{.*}} remark: {{.*}}SwiGLU

// RUN: glu-run %{example} --tokens=2 --threads=1 --benchmark=%t.json | FileCheck %s --check-prefix=TIME
// RUN: FileCheck %s --check-prefix=JSON < %t.json
// TIME: ran in {{.*}} ms on 1 thread(s)
// TIME: % of the roofline
// JSON: "compile_ms": {{[0-9]}}
// JSON: "median_ms": {{[0-9]}}

// A seed decides the inputs.
// RUN: glu-run %s --entry=rounds --check --output=%t.a.npy | FileCheck %s --check-prefix=BF16
// RUN: glu-run %s --entry=rounds --check --output=%t.b.npy
// RUN: glu-run %s --entry=rounds --check --output=%t.c.npy --seed=1
// RUN: cmp %t.a.npy %t.b.npy
// RUN: not cmp %t.a.npy %t.c.npy
// BF16: check passed: {{.*}} the tolerance is 4.0e-02
func.func @rounds(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = linalg.exp ins(%x : tensor<?xbf16>) outs(%x : tensor<?xbf16>) -> tensor<?xbf16>
  return %y : tensor<?xbf16>
}

// The reference really is wider: here f32 loses the argument altogether.
// RUN: not glu-run %s --entry=cancels --check 2>&1 | FileCheck %s --check-prefix=CANCELS
// CANCELS: error: check failed: result 0 has error 1.0e+00
func.func @cancels(%x: f32) -> f32 {
  %large = arith.constant 1.0e9 : f32
  %sum = arith.addf %x, %large : f32
  %y = arith.subf %sum, %large : f32
  return %y : f32
}

// Calls, resources, bit casts and integers survive in the reference.
// RUN: glu-run %s --entry=mixed --check | FileCheck %s --check-prefix=MIXED
// MIXED: check passed: result 0
// MIXED: check passed: result 1 has error 0.0e+00
func.func @mixed(%x: f32, %n: i32) -> (tensor<?xbf16>, i32) {
  %w = arith.constant dense_resource<w> : tensor<2xbf16>
  %any = tensor.cast %w : tensor<2xbf16> to tensor<?xbf16>
  %y = call @rounds(%any) : (tensor<?xbf16>) -> tensor<?xbf16>
  %bits = arith.bitcast %x : f32 to i32
  %sum = arith.addi %bits, %n : i32
  return %y, %sum : tensor<?xbf16>, i32
}

{-# dialect_resources: {builtin: {w: "0x02000000803F00C0"}} #-}

// RUN: glu-opt %s --glu-bf16-as-i16 | FileCheck %s
// RUN: glu-opt %s --glu-bf16-as-i16 | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=IR

// CHECK-LABEL: llvm.func @pick(%arg0: i1, %arg1: vector<2xi16>) -> vector<2xf32>
// CHECK: ^bb1(%[[PICKED:.*]]: vector<2xi16>):
// CHECK-NEXT: %[[REAL:.*]] = llvm.bitcast %[[PICKED]] : vector<2xi16> to vector<2xbf16>
// CHECK-NEXT: llvm.fpext %[[REAL]]
// IR: select i1 %0, <2 x i16> %1, <2 x i16> <i16 16256, i16 -16384>
llvm.func @pick(%condition: i1, %x: vector<2xbf16>) -> vector<2xf32> {
  %constant = llvm.mlir.constant(dense<[1.0, -2.0]> : vector<2xbf16>) : vector<2xbf16>
  %either = llvm.select %condition, %x, %constant : i1, vector<2xbf16>
  llvm.br ^next(%either : vector<2xbf16>)
^next(%picked: vector<2xbf16>):
  %wide = llvm.fpext %picked : vector<2xbf16> to vector<2xf32>
  llvm.return %wide : vector<2xf32>
}

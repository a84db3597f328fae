// Upstream pulls a block into the loop of its consumer, and its own producer after it.

// RUN: split-file %s %t
// RUN: glu-opt %t/program.mlir --transform-preload-library=transform-library-paths=%t/script.mlir \
// RUN:   --transform-interpreter --canonicalize -o %t/tiled.mlir
// RUN: FileCheck %s < %t/tiled.mlir
// RUN: glu-run %t/program.mlir --check --output=%t/whole.npy
// RUN: glu-run %t/tiled.mlir --check --output=%t/tiled.npy
// RUN: %python %t/compare.py %t/whole.npy %t/tiled.npy
// REQUIRES: numpy

// CHECK-NOT: glu.ffn
// CHECK:     scf.for
// CHECK:       linalg.negf {{.*}} -> tensor<?x24xf32>
// CHECK:       glu.ffn %{{.*}} : tensor<?x24xf32>
// CHECK:       linalg.abs
// CHECK:       scf.yield

//--- program.mlir
!x = tensor<19x24xf32>
!w = tensor<40x24xf32>
func.func @main(%x: !x, %gate: !w, %value: !w, %down: !w) -> !x {
  %init = tensor.empty() : !x
  %before = linalg.negf ins(%x : !x) outs(%init : !x) -> !x
  %y = glu.ffn %before : !x gate<out_in>(%gate : !w) value<out_in>(%value : !w)
      down<in_out>(%down : !w) outs(%init : !x) hidden {
  ^bb0(%g: f32, %v: f32):
    %a = glu.gelu %g : f32
    %h = arith.mulf %a, %v : f32
    glu.yield %h : f32
  } -> !x
  %after = linalg.abs ins(%y : !x) outs(%init : !x) -> !x
  return %after : !x
}

//--- compare.py
import sys
import numpy as np
np.testing.assert_allclose(*map(np.load, sys.argv[1:]), atol=1e-5)

//--- script.mlir
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %last = transform.structured.match ops{["linalg.abs"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.fuse %last tile_sizes [7]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

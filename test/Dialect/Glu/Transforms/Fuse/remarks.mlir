// RUN: glu-opt %s --glu-fuse --remarks-filter=glu-fuse --verify-diagnostics -o /dev/null

!s = tensor<4x4xf32>
!h = tensor<4x6xf32>

func.func @whole(%x: !s, %wg: tensor<4x6xf32>, %wv: tensor<4x6xf32>, %wd: tensor<6x4xf32>) -> !s {
  %zero = arith.constant dense<0.0> : !h
  %g = linalg.matmul ins(%x, %wg : !s, !h) outs(%zero : !h) -> !h
  // expected-remark @+1 {{[Passed] glu.ffn | Category:glu-fuse | Function=whole | Sizes="4x4 -> 6 -> 4", Variant=ReGLU}}
  %v = linalg.matmul ins(%x, %wv : !s, !h) outs(%zero : !h) -> !h
  %a = arith.maximumf %g, %zero : !h
  %h = arith.mulf %a, %v : !h
  %y = linalg.matmul ins(%h, %wd : !h, tensor<6x4xf32>) outs(%x : !s) -> !s
  return %y : !s
}

func.func @inner_norm(%x: !s, %wg: !s, %wv: !s, %sums: tensor<4xf32>) -> (!s, tensor<4xf32>) {
  %zero = arith.constant dense<0.0> : !s
  %g = linalg.matmul ins(%x, %wg : !s, !s) outs(%zero : !s) -> !s
  // expected-remark-re @+1 {{glu.gated_matmul {{.*}} Variant=Bilinear}}
  %v = linalg.matmul ins(%x, %wv : !s, !s) outs(%zero : !s) -> !s
  %h = arith.mulf %g, %v : !s
  // expected-remark @+1 {{the gate also feeds a reduction, such as a norm}}
  %total = linalg.reduce { arith.addf } ins(%h : !s) outs(%sums : tensor<4xf32>) dimensions = [1]
  %y = linalg.matmul ins(%h, %wg : !s, !s) outs(%zero : !s) -> !s
  return %y, %total : !s, tensor<4xf32>
}

func.func @gate_also_returned(%x: !s, %wg: !s, %wv: !s, %wd: !s) -> (!s, !s) {
  %zero = arith.constant dense<0.0> : !s
  %g = linalg.matmul ins(%x, %wg : !s, !s) outs(%zero : !s) -> !s
  // expected-remark-re @+1 {{glu.ffn {{.*}} Variant=FFN}}
  %v = linalg.matmul ins(%x, %wv : !s, !s) outs(%zero : !s) -> !s
  %a = math.tanh %g : !s
  %h = arith.mulf %a, %v : !s
  %y = linalg.matmul ins(%h, %wd : !s, !s) outs(%zero : !s) -> !s
  // expected-remark @+1 {{a projection also feeds 'func.return'}}
  return %y, %a : !s, !s
}

func.func @two_inputs(%x: !s, %other: !s, %wg: !s, %wv: !s) -> !s {
  %zero = arith.constant dense<0.0> : !s
  // expected-remark @+1 {{the two projections read different inputs}}
  %g = linalg.matmul ins(%x, %wg : !s, !s) outs(%zero : !s) -> !s
  %v = linalg.matmul ins(%other, %wv : !s, !s) outs(%zero : !s) -> !s
  %h = arith.mulf %g, %v : !s
  return %h : !s
}

func.func @one_transposed(%x: !s, %wg: !s, %wv: !s) -> !s {
  %zero = arith.constant dense<0.0> : !s
  // expected-remark @+1 {{a projection is not read token by token, unit by unit}}
  %g = linalg.matmul ins(%x, %wg : !s, !s) outs(%zero : !s) -> !s
  %v = linalg.matmul ins(%x, %wv : !s, !s) outs(%zero : !s) -> !s
  %t = linalg.transpose ins(%g : !s) outs(%zero : !s) permutation = [1, 0]
  %h = arith.mulf %t, %v : !s
  return %h : !s
}

!d = tensor<4x4xf64>
func.func @doubles(%x: !d, %wg: !d, %wv: !d) -> !d {
  %zero = arith.constant dense<0.0> : !d
  %g = linalg.matmul ins(%x, %wg : !d, !d) outs(%zero : !d) -> !d
  %v = linalg.matmul ins(%x, %wv : !d, !d) outs(%zero : !d) -> !d
  // expected-remark @+1 {{the result holds f64, not f32, bf16 or f16}}
  %h = arith.mulf %g, %v : !d
  return %h : !d
}

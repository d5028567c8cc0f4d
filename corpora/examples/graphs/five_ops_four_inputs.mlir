// np.maximum(np.abs(a * b + c) - d, 0)
module {
  // Each input takes 256 MiB, so memory sets the pace.
  nv_tensor_ir.graph @five_ops_four_inputs(
      %a: tensor<8192x8192xf32>, %b: tensor<8192x8192xf32>, %c: tensor<8192x8192xf32>,
      %d: tensor<8192x8192xf32>) -> (tensor<8192x8192xf32>) {
    %prod = mul %a, %b : tensor<8192x8192xf32>
    %sum = add %prod, %c : tensor<8192x8192xf32>
    %size = abs %sum : tensor<8192x8192xf32>
    %excess = sub %size, %d : tensor<8192x8192xf32>
    %y = relu_fwd %excess : tensor<8192x8192xf32>
    results %y : tensor<8192x8192xf32>
  }
}

nv_tensor_ir.graph @random(
    %in0: tensor<2xf32>)
    -> (tensor<2xf32>) {
  %t0 = abs %in0 : tensor<2xf32>
  results %t0 : tensor<2xf32>
}

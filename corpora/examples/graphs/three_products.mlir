// c @ (a @ b) @ d
module {
  // Every tile of the result needs all of a @ b, and tiles cannot share what they compute.
  nv_tensor_ir.graph @three_products(%a: tensor<512x512xf32>, %b: tensor<512x512xf32>,
      %c: tensor<512x512xf32>, %d: tensor<512x512xf32>) -> (tensor<512x512xf32>) {
    %ab = matmul(%a, %b) : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
    %cab = matmul(%c, %ab) : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
    %y = matmul(%cab, %d) : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
    results %y : tensor<512x512xf32>
  }
}

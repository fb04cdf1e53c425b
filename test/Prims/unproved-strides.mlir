// RUN: thunderc-opt %s --propagate-strides | FileCheck %s

// No proof is found that this stride is not negative. A transpose is a view all the same.
// CHECK: prims.transpose {{.*}} -> <f32[3, 2][1, s0*s1 - s2]>
func.func @f(%x: !prims.tensor<f32[2, 3][s0*s1 - s2, 1]>) -> !prims.tensor<f32[3, 2]> {
  %0 = prims.transpose %x [1, 0] : !prims.tensor<f32[2, 3][s0*s1 - s2, 1]> -> <f32[3, 2]>
  return %0 : !prims.tensor<f32[3, 2]>
}

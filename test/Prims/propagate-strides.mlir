// RUN: thunderc-opt %s --split-input-file --verify-diagnostics --propagate-strides | FileCheck %s

// CHECK-LABEL: @program(%arg0: !prims.tensor<f32[3, 4][4, 1]>, %arg1: !prims.tensor<f32[4, 3][3, 1]>)
func.func @program(%x: !prims.tensor<f32[3, 4]>, %y: !prims.tensor<f32[4, 3]>) {
  // CHECK: transpose {{.*}} -> <f32[4, 3][1, 4]>
  %t = prims.transpose %x [1, 0] : !prims.tensor<f32[3, 4]> -> <f32[4, 3]>
  // The first operand decides.
  // CHECK: maximum{{.*}} -> <f32[4, 3][1, 4]>
  %a = prims.elementwise maximum(%t, %y) : !prims.tensor<f32[4, 3]>, !prims.tensor<f32[4, 3]> -> <f32[4, 3]>
  // CHECK: minimum{{.*}} -> <f32[4, 3][3, 1]>
  %b = prims.elementwise minimum(%y, %t) : !prims.tensor<f32[4, 3]>, !prims.tensor<f32[4, 3]> -> <f32[4, 3]>
  // CHECK: broadcast_in_dim {{.*}} -> <f32[4, 2, 3][1, 0, 4]>
  %c = prims.broadcast_in_dim %t [0, 2] : !prims.tensor<f32[4, 3]> -> <f32[4, 2, 3]>
  // CHECK: slice {{.*}} -> <f32[2, 3][2, 4]>
  %d = prims.slice %t <[0, 0]> to <[4, 3]> step <[2, 1]> : !prims.tensor<f32[4, 3]> -> <f32[2, 3]>
  // A copy keeps the order, and closes the gaps.
  // CHECK: convert_element_type {{.*}} -> <f16[2, 3][1, 2]>
  %e = prims.convert_element_type %d : !prims.tensor<f32[2, 3]> -> <f16[2, 3]>
  // CHECK: reshape {{.*}} -> <f32[2, 2, 3][2, 1, 4]>
  %f = prims.reshape %t either : !prims.tensor<f32[4, 3]> -> <f32[2, 2, 3]>
  // CHECK: reshape {{.*}} -> <f32[2, 6][6, 1]>
  %g = prims.reshape %t either : !prims.tensor<f32[4, 3]> -> <f32[2, 6]>
  // CHECK: layout {{.*}} -> <f32[4, 3][1, 4]>
  %h = prims.layout %y preserve like %t : !prims.tensor<f32[4, 3]>, !prims.tensor<f32[4, 3]> -> <f32[4, 3]>
  return
}

// -----

func.func @program(%x: !prims.tensor<f32[4, 3][1, 4]>) {
  // expected-error @+1 {{view size [12] is not compatible with the input's size [4, 3] and stride [1, 4]}}
  %0 = prims.reshape %x view : !prims.tensor<f32[4, 3][1, 4]> -> <f32[12]>
  return
}

// RUN: thunderc-opt %s --collapse-axes | FileCheck %s

!b = !kernel.buffer<f32[480]>

// A permuted operand costs what a contiguous one does.
// CHECK-LABEL: @join
// CHECK-NEXT: kernel.nest [480]
func.func @join(%x: !b, %y: !b) {
  kernel.nest [4, 20, 6] {
    %0 = kernel.load %x[i0 + 24*i1 + 4*i2] : !b -> <f32[]>
    kernel.store %0, %y[i0 + 24*i1 + 4*i2] : <f32[]>, !b
  }
  return
}

// CHECK-LABEL: @split
// CHECK-NEXT: kernel.nest [4, 120]
// CHECK-NEXT: kernel.load %arg0[i0]
func.func @split(%x: !b, %y: !b) {
  kernel.nest [20, 24] {
    %0 = kernel.load %x[floordiv(i0, 5)] : !b -> <f32[]>
    kernel.store %0, %y[24*i0 + i1] : <f32[]>, !b
  }
  return
}

// CHECK-LABEL: @reduced
// CHECK-NEXT: kernel.nest [120, 4]
// CHECK: over [0]
func.func @reduced(%x: !b, %y: !b) {
  kernel.nest [4, 20, 6] {
    %0 = kernel.load %x[i0 + 24*i1 + 4*i2] : !b -> <f32[]>
    %1 = kernel.reduce sum %0 over [1, 2] : !prims.tensor<f32[]> -> <f32[]>
    kernel.store %1, %y[i0] : <f32[]>, !b
  }
  return
}

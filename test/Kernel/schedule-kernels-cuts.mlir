// RUN: thunderc-opt %s --schedule-kernels | FileCheck %s

!b = !kernel.buffer<f32[1048576]>

// CHECK-LABEL: @total
// CHECK-NEXT: %[[PARTS:.*]] = kernel.alloc : <f32[64]>
// CHECK-NEXT: kernel.nest [64, 1048576] cut 1
// CHECK: kernel.store %{{.*}}, %[[PARTS]][i0]
// CHECK: kernel.nest [64]
// CHECK: kernel.reduce sum
// CHECK: sqrt
func.func @total(%x: !b, %y: !b) {
  kernel.nest [1048576] {
    %0 = kernel.load %x[i0] : !b -> <f32[]>
    %1 = kernel.reduce sum %0 * %0 over [0] : !prims.tensor<f32[]>, !prims.tensor<f32[]> -> <f32[]>
    %2 = prims.elementwise sqrt(%1) : !prims.tensor<f32[]> -> <f32[]>
    kernel.store %2, %y[0] : <f32[]>, !b
  }
  return
}

// CHECK-LABEL: @rows
// CHECK-NOT: cut
func.func @rows(%x: !b, %y: !b) {
  kernel.nest [64, 16384] {
    %0 = kernel.load %x[16384*i0 + i1] : !b -> <f32[]>
    %1 = kernel.reduce sum %0 over [1] : !prims.tensor<f32[]> -> <f32[]>
    kernel.store %1, %y[i0] : <f32[]>, !b
  }
  return
}

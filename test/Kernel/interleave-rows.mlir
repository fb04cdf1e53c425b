// RUN: thunderc-opt %s --mark-constants --interleave-rows | FileCheck %s

!x = !kernel.buffer<f32[4096]>
!y = !kernel.buffer<f32[3200]>
!f = !prims.tensor<f32[]>

// A matrix that is an argument is read in four parts at once.
// CHECK-LABEL: @unpacked
// CHECK: kernel.nest [512, 128]
// CHECK-COUNT-4: kernel.reduce
func.func @unpacked(%x: !x, %w: !kernel.buffer<f32[262144]>, %y: !y) {
  kernel.nest [2048, 128] {
    %0 = kernel.load %x[i1] : !x -> !f
    %1 = kernel.load %w[128*i0 + i1] : !kernel.buffer<f32[262144]> -> !f
    %2 = kernel.reduce sum %0 * %1 over [1] : !f, !f -> !f
    kernel.store %2, %y[i0] : !f, !y
  }
  return
}

// A weight can be packed instead.
// CHECK-LABEL: @packed
// CHECK: kernel.nest [2048, 128]
func.func @packed(%x: !x, %y: !y) {
  %w = kernel.weight "w" : !kernel.buffer<f32[262144]>
  kernel.nest [2048, 128] {
    %0 = kernel.load %x[i1] : !x -> !f
    %1 = kernel.load %w[128*i0 + i1] : !kernel.buffer<f32[262144]> -> !f
    %2 = kernel.reduce sum %0 * %1 over [1] : !f, !f -> !f
    kernel.store %2, %y[i0] : !f, !y
  }
  return
}

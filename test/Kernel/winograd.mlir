// RUN: thunderc-opt %s --mark-constants --winograd | FileCheck %s
// RUN: thunderc-opt %s --mark-constants --winograd=guarded | FileCheck %s --check-prefix=GUARD

!x = !kernel.buffer<f32[65536]>
!w = !kernel.buffer<f32[36864]>
!f = !prims.tensor<f32[]>

// The filter and the image go to 36 points, and 16 pixels come back.
// CHECK: kernel.store %{{.*}}, %[[FILTER:.*]][{{.*}}] : <f32[]>, <f32[147456]>
// CHECK: kernel.nest [8, 8, 64]
// CHECK-COUNT-36: kernel.store
// CHECK: kernel.nest [8, 36, 8, 64, 64]
// CHECK: kernel.load %[[FILTER]]
// CHECK: kernel.nest [8, 8, 64]
// CHECK-COUNT-16: kernel.store %{{.*}}, %arg2
// A filter that is an argument would have to be transformed in every call.
// CHECK-NEXT: }
// CHECK-NEXT: kernel.nest [30, 30, 64, 3, 3, 64]
func.func @program(%x: !x, %argument: !w, %y: !x, %z: !x) {
  %weight = kernel.weight "w" : !w
  kernel.nest [30, 30, 64, 3, 3, 64] {
    %0 = kernel.load %x[2048*i0 + 64*i1 + 2048*i3 + 64*i4 + i5] : !x -> !f
    %1 = kernel.load %weight[576*i2 + 3*i3 + i4 + 9*i5] : !w -> !f
    %2 = kernel.reduce sum %0 * %1 over [3, 4, 5] : !f, !f -> !f
    kernel.store %2, %y[1920*i0 + 64*i1 + i2] : !f, !x
  }
  kernel.nest [30, 30, 64, 3, 3, 64] {
    %0 = kernel.load %x[2048*i0 + 64*i1 + 2048*i3 + 64*i4 + i5] : !x -> !f
    %1 = kernel.load %argument[576*i2 + 3*i3 + i4 + 9*i5] : !w -> !f
    %2 = kernel.reduce sum %0 * %1 over [3, 4, 5] : !f, !f -> !f
    kernel.store %2, %z[1920*i0 + 64*i1 + i2] : !f, !x
  }
  return
}

// The weights are measured once, and the image in each call.
// GUARD: kernel.load %[[WEIGHT:[0-9]+]][
// GUARD: kernel.nest [1024, 64]
// GUARD: kernel.nest [8, 8]
// GUARD: kernel.store %{{.*}}, %[[FIT:[0-9]+]][0]
// GUARD: kernel.if %[[FIT]]
// GUARD: kernel.nest [8, 36, 8, 64, 64]
// GUARD: } else {
// GUARD-NEXT: kernel.nest [30, 30, 64, 3, 3, 64]
// GUARD: kernel.load %[[WEIGHT]][

// RUN: thunderc-opt %s --share-kernels | FileCheck %s

!b = !kernel.buffer<f32[100]>
!row = !kernel.buffer<f32[8]>
!f = !prims.tensor<f32[]>

// CHECK: %[[VIEW:.*]] = kernel.subview %arg0 from <[1]> : <f32[100]> -> <f32[15]>
// CHECK-NEXT: kernel.nest
// CHECK-NEXT: kernel.load %[[VIEW]][2*i0]
// CHECK-NEXT: kernel.store %{{.*}}, %arg1[i0]
// CHECK: kernel.subview %arg0 from <[21]>
// CHECK: kernel.subview %arg0 from <[41]>
// CHECK: kernel.subview %arg0 from <[61]>
// CHECK-NOT: kernel.subview
// What may leave its buffer has to be masked by the buffer's own length.
// CHECK: kernel.load %arg0[2*i0 + 91]
func.func @program(%x: !b, %y: !row) {
  kernel.nest [8] {
    %0 = kernel.load %x[2*i0 + 1] : !b -> !f
    kernel.store %0, %y[i0] : !f, !row
  }
  kernel.nest [8] {
    %0 = kernel.load %x[2*i0 + 21] : !b -> !f
    kernel.store %0, %y[i0] : !f, !row
  }
  kernel.nest [8] {
    %0 = kernel.load %x[2*i0 + 41] : !b -> !f
    kernel.store %0, %y[i0] : !f, !row
  }
  kernel.nest [8] {
    %0 = kernel.load %x[2*i0 + 61] : !b -> !f
    kernel.store %0, %y[i0] : !f, !row
  }
  kernel.nest [8] {
    %0 = kernel.load %x[2*i0 + 91] : !b -> !f
    kernel.store %0, %y[i0] : !f, !row
  }
  return
}

// RUN: thunderc-opt %s --choose-tiles | FileCheck %s
// RUN: thunderc-opt %s --choose-tiles --schedule-kernels | FileCheck %s --check-prefix=SCHEDULED

!b = !kernel.buffer<f32[16384]>
!f = !prims.tensor<f32[]>

module {
  func.func @program(%x: !b, %w: !b, %y: !b) {
    // CHECK: kernel.nest [128, 128, 128] tile<axis = 1, lanes = 16, vectors = 4, rows = 6>
    kernel.nest [128, 128, 128] {
      %0 = kernel.load %x[128*i0 + i2] : !b -> !f
      %1 = kernel.load %w[128*i2 + i1] : !b -> !f
      %2 = kernel.reduce sum %0 * %1 over [2] : !f, !f -> !f
      kernel.store %2, %y[128*i0 + i1] : !f, !b
    }
    // A tile that is there is kept, and the schedule is built around it.
    // CHECK: tile<axis = 1, lanes = 8, vectors = 1, rows = 2>
    // SCHEDULED: kernel.nest [128, 128, 128] schedule #kernel.cpu_contraction<tile = <axis = 1, lanes = 8, vectors = 1, rows = 2>
    kernel.nest [128, 128, 128] tile<axis = 1, lanes = 8, vectors = 1, rows = 2> {
      %0 = kernel.load %x[128*i0 + i2] : !b -> !f
      %1 = kernel.load %w[128*i2 + i1] : !b -> !f
      %2 = kernel.reduce sum %0 * %1 over [2] : !f, !f -> !f
      kernel.store %2, %y[128*i0 + i1] : !f, !b
    }
    // No element is used twice.
    // CHECK: kernel.nest [128, 128] {
    kernel.nest [128, 128] {
      %0 = kernel.load %x[128*i0 + i1] : !b -> !f
      %1 = kernel.load %w[128*i0 + i1] : !b -> !f
      %2 = kernel.reduce sum %0 * %1 over [1] : !f, !f -> !f
      kernel.store %2, %y[i0] : !f, !b
    }
    return
  }
}

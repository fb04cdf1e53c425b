// RUN: thunderc-opt %s --expand-moments | FileCheck %s

// A row is read twice, in its own dtype.
// CHECK-LABEL: @rows
// CHECK-NOT: f64[
// CHECK: prims.reduce sum %arg0 over [1]
// CHECK: %[[D:.*]] = prims.elementwise sub(%arg0,
// CHECK: prims.dot %[[D]], %[[D]] over [1]
func.func @rows(%x: !prims.tensor<f32[4096, 512]>) {
  %v, %m = prims.var_mean %x over [1] correction 1.0 : <f32[4096, 512]> -> <f32[4096]>, <f32[4096]>
  return
}

// A column is spread over 8 MB, so it is read once, in f64.
// CHECK-LABEL: @columns
// CHECK: %[[X:.*]] = prims.convert_element_type %arg0 {{.*}} -> <f64[4096, 512]>
// CHECK: prims.reindex %[[X]] <[512] -> [0, i0]>
// CHECK: %[[D:.*]] = prims.elementwise sub(%[[X]],
// CHECK: prims.dot %[[D]], %[[D]] over [0]
func.func @columns(%x: !prims.tensor<f32[4096, 512]>) {
  %v, %m = prims.var_mean %x over [0] correction 1.0 : <f32[4096, 512]> -> <f32[512]>, <f32[512]>
  return
}

!x = !prims.tensor<f32[8, 8]>
!row = !prims.tensor<f32[8]>

// What makes a running mean NaN is not needed beside the row's own variance.
// CHECK-LABEL: @standardized
// CHECK: %[[RUNNING:.*]] = prims.elementwise add(%{{.*}}, %arg1)
// CHECK-NOT: broadcast_in_dim %[[RUNNING]]
// CHECK: return
func.func @standardized(%x: !x, %nan: !row) -> !x {
  %v, %m = prims.var_mean %x over [1] correction 0.0 : <f32[8, 8]> -> <f32[8]>, <f32[8]>
  %running = prims.elementwise add(%m, %nan) {prims.running_mean} : !row, !row -> <f32[8]>
  %means = prims.broadcast_in_dim %running [0] : !row -> <f32[8, 8]>
  %variances = prims.broadcast_in_dim %v [0] : !row -> <f32[8, 8]>
  %d = prims.elementwise sub(%x, %means) : !x, !x -> <f32[8, 8]>
  %y = prims.elementwise div(%d, %variances) : !x, !x -> <f32[8, 8]>
  return %y : !x
}

// CHECK-LABEL: @scaled_by_other_rows
// CHECK: %[[RUNNING:.*]] = prims.elementwise add(%{{.*}}, %arg1)
// CHECK: broadcast_in_dim %[[RUNNING]]
func.func @scaled_by_other_rows(%x: !x, %nan: !row) -> !x {
  %v, %m = prims.var_mean %x over [1] correction 0.0 : <f32[8, 8]> -> <f32[8]>, <f32[8]>
  %running = prims.elementwise add(%m, %nan) {prims.running_mean} : !row, !row -> <f32[8]>
  %means = prims.broadcast_in_dim %running [0] : !row -> <f32[8, 8]>
  %variances = prims.broadcast_in_dim %v [1] : !row -> <f32[8, 8]>
  %d = prims.elementwise sub(%x, %means) : !x, !x -> <f32[8, 8]>
  %y = prims.elementwise div(%d, %variances) : !x, !x -> <f32[8, 8]>
  return %y : !x
}

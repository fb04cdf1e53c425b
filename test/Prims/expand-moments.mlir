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

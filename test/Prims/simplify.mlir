// RUN: thunderc-opt %s --simplify | FileCheck %s

!f = !prims.tensor<f32[4, 6]>
!half = !prims.tensor<f32[4, 3]>

// CHECK-LABEL: @repeats
// CHECK-NEXT: %[[E:.*]] = prims.elementwise exp(%arg0)
// CHECK-NEXT: return %[[E]], %[[E]]
func.func @repeats(%x: !f) -> (!f, !f) {
  %a = prims.elementwise exp(%x) : !f -> !f
  %copy = prims.clone %x : !f -> !f
  %b = prims.elementwise exp(%copy) : !f -> !f
  %dead = prims.elementwise sin(%x) : !f -> !f
  return %a, %b : !f, !f
}

// x * 1 is x, but x + 0 turns -0 into +0.
// CHECK-LABEL: @constants
// CHECK-NEXT: %[[ZERO:.*]] = prims.full 0.0
// CHECK-NEXT: prims.elementwise add(%arg0, %[[ZERO]])
func.func @constants(%x: !f) -> !f {
  %one = prims.full 1.0 -> !f
  %zero = prims.elementwise sub(%one, %one) : !f, !f -> !f
  %a = prims.elementwise mul(%x, %one) : !f, !f -> !f
  %b = prims.elementwise add(%a, %zero) : !f, !f -> !f
  return %b : !f
}

// CHECK-LABEL: @casts
// CHECK-NEXT: convert_element_type %arg0 {{.*}} -> <bf16[4, 6]>
// CHECK-NEXT: %[[ROUNDED:.*]] = prims.convert_element_type
// CHECK-NEXT: return %arg0, %[[ROUNDED]]
func.func @casts(%x: !f) -> (!f, !f) {
  %wide = prims.convert_element_type %x : !f -> <f64[4, 6]>
  %a = prims.convert_element_type %wide : !prims.tensor<f64[4, 6]> -> !f
  %narrow = prims.convert_element_type %x : !f -> <bf16[4, 6]>
  %b = prims.convert_element_type %narrow : !prims.tensor<bf16[4, 6]> -> !f
  return %a, %b : !f, !f
}

// CHECK-LABEL: @views
// CHECK-NEXT: return %arg0
func.func @views(%x: !f) -> !f {
  %a = prims.transpose %x [1, 0] : !f -> <f32[6, 4]>
  %b = prims.reshape %a either : !prims.tensor<f32[6, 4]> -> <f32[24]>
  %c = prims.reshape %b either : !prims.tensor<f32[24]> -> <f32[6, 4]>
  %d = prims.transpose %c [1, 0] : !prims.tensor<f32[6, 4]> -> !f
  return %d : !f
}

// Only all the pieces, in order, along the same dimension, are the whole.
// CHECK-LABEL: @split
// CHECK-COUNT-3: prims.cat
// CHECK-NEXT: return %arg0, %2, %3, %4
func.func @split(%x: !f) -> (!f, !f, !f, !prims.tensor<f32[8, 3]>) {
  %l = prims.slice %x <[0, 0]> to <[4, 3]> step <[1, 1]> : !f -> !half
  %r = prims.slice %x <[0, 3]> to <[4, 6]> step <[1, 1]> : !f -> !half
  %a = prims.cat %l, %r along 1 : !half, !half -> !f
  %b = prims.cat %r, %l along 1 : !half, !half -> !f
  %c = prims.cat %l, %l along 1 : !half, !half -> !f
  %d = prims.cat %l, %r along 0 : !half, !half -> <f32[8, 3]>
  return %a, %b, %c, %d : !f, !f, !f, !prims.tensor<f32[8, 3]>
}

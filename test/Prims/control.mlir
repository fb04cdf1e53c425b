// RUN: thunderc-opt %s --split-input-file --simplify --verify-diagnostics | FileCheck %s

!t = !prims.tensor<f32[4]>
!p = !prims.tensor<b8[]>

// A constant predicate leaves one side, without the other's check.
// CHECK-LABEL: @constant
// CHECK-NEXT: %[[Y:.*]] = prims.elementwise neg(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @constant(%x: !t, %p: !p, %n: !prims.tensor<i64[]>) -> !t {
  %no = prims.full 0 -> !p
  %y = prims.if %no : (!p) -> !t {
    prims.check %p else assertion "never" (%n) : !p, !prims.tensor<i64[]>
    prims.yield %x : !t
  } else {
    %e = prims.elementwise neg(%x) : !t -> !t
    prims.yield %e : !t
  }
  %z = prims.while %no carry(%y) : (!t, !p) -> !t {
  ^body(%a: !t):
    %e = prims.elementwise exp(%a) : !t -> !t
    prims.yield %e, %p : !t, !p
  }
  return %z : !t
}

// A carry that never changes, and one that only feeds itself, are dropped.
// CHECK-LABEL: @carries
// CHECK: prims.while %arg2 carry(%arg0) :
// CHECK-NEXT: ^bb0(%[[A:[a-z0-9]+]]:
// CHECK-NEXT: add(%[[A]], %arg1)
// CHECK-NEXT: prims.yield
func.func @carries(%x: !t, %w: !t, %p: !p) -> !t {
  %r:3 = prims.while %p carry(%x, %w, %x) : (!t, !t, !t, !p) -> (!t, !t, !t) {
  ^body(%a: !t, %same: !t, %unused: !t):
    %sum = prims.elementwise add(%a, %same) : !t, !t -> !t
    %e = prims.elementwise exp(%unused) : !t -> !t
    prims.yield %sum, %same, %e, %p : !t, !t, !t, !p
  }
  return %r#0 : !t
}

// CHECK-LABEL: @checks_survive
// CHECK: prims.if
// CHECK-NEXT: prims.check
func.func @checks_survive(%x: !t, %p: !p, %n: !prims.tensor<i64[]>) {
  %y = prims.if %p : (!p) -> !t {
    prims.check %p else assertion "kept" (%n) : !p, !prims.tensor<i64[]>
    prims.yield %x : !t
  } else {
    prims.yield %x : !t
  }
  return
}

// -----

func.func @f(%x: !prims.tensor<b8[1]>) {
  // expected-error @+1 {{needs a 0-d bool as its predicate}}
  prims.if %x : (!prims.tensor<b8[1]>) -> () { prims.yield } else { prims.yield }
  return
}

// -----

!p = !prims.tensor<b8[]>
func.func @f(%p: !p) {
  // expected-error @+1 {{has a branch that does not yield its results}}
  prims.if %p : (!p) -> () { prims.yield } else { prims.yield %p : !p }
  return
}

// -----

!p = !prims.tensor<b8[]>
func.func @f(%p: !p) {
  // expected-error @+1 {{has carries that do not match}}
  prims.while %p carry() : (!p) -> () { prims.yield }
  return
}

// -----

!p = !prims.tensor<b8[]>
func.func @f(%p: !p) {
  // expected-error @+1 {{needs one count}}
  prims.while %p carry() count <[]> : (!p) -> () { prims.yield %p : !p }
  return
}

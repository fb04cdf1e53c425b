// RUN: thunderc-opt %s --split-input-file --verify-diagnostics | thunderc-opt --split-input-file | FileCheck %s

!t = !prims.tensor<f32[4]>

// CHECK: #entry.code<workspace 4*s0(1, 9) aligned(0, 64) unused(0) loops true>
// CHECK-SAME: #entry.signature<"step" tuple is guarded(dict is open|keywords(constant name "a\22b" = 2.500000e+00 : f64, constant, list), tensor slot 0 name "x") -> tensor slot 2
// CHECK-SAME: state(tensor slot 1 key "cache")
// CHECK-SAME: inputs(<f32[4][1]> is starts_storage strides reshaped joined 1, <f32[4][1]> is written) outputs(<f32[2][1]> view_of 0 at 2)>
// CHECK-SAME: #entry.sizes<symbols(s0(1, 9) "n" printed "s77") requires(guard s0(1, 9) - 2 "n > 1") numbers(0 = s0(1, 9)) reserves <[64]>>
// CHECK: entry.may_alias = @step
func.func @step(%x: !t, %cache: !t) -> !t attributes {
    entry.code = #entry.code<workspace 4*s0(1, 9) aligned(0, 64) unused(0) loops true>,
    entry.signature = #entry.signature<"step"
      tuple is guarded(dict is open|keywords(constant name "a\"b" = 2.5, constant, list), tensor slot 0 name "x")
      -> tensor slot 2 state(tensor slot 1 key "cache")
      inputs(<f32[4][1]> is starts_storage strides reshaped joined 1, <f32[4][1]> is written)
      outputs(<f32[2][1]> view_of 0 at 2)>,
    entry.sizes = #entry.sizes<symbols(s0(1, 9) "n" printed "s77") requires(guard s0(1, 9) - 2 "n > 1")
                               numbers(0 = s0(1, 9)) reserves <[64]>>} {
  return %x : !t
}
func.func @other(%x: !t, %cache: !t) -> !t attributes {entry.may_alias = @step} {
  return %x : !t
}

// -----

// expected-error @below {{tensors and numbers have a slot, and nothing else does}}
func.func private @f() attributes {a = #entry<tree tensor>}

// -----

// expected-error @below {{only collections have items, and a complex has two}}
func.func private @f() attributes {a = #entry<tree complex(constant)>}

// -----

// expected-error @below {{a slot needs strides}}
func.func private @f() attributes {a = #entry.slot<f32[4]>}

// -----

// expected-error @below {{a view's base must be an earlier slot}}
func.func private @f() attributes {a = #entry.signature<"f" tuple -> tuple outputs(<f32[4][1]> view_of 0)>}

// -----

// expected-error @below {{expected a symbol, not 3}}
func.func private @f() attributes {a = #entry<symbol 3 "n">}

// -----

// expected-error @below {{the alignment 24 is not a power of 2}}
func.func private @f() attributes {a = #entry.code<workspace 0 aligned(24)>}

// -----

// expected-error @below {{cannot have this 'entry.signature'}}
func.func private @f() attributes {entry.signature = 1}

// -----

// expected-error @below {{cannot have this 'entry.may_alias'}}
func.func private @f() attributes {entry.may_alias = @absent}

// -----

// expected-error @below {{does not have the slots of its signature}}
func.func private @f() attributes {entry.signature = #entry.signature<"f" tuple(tensor slot 0) -> tuple>}

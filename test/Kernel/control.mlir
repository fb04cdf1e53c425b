// RUN: thunderc-opt %s --split-input-file --plan-memory --verify-diagnostics | FileCheck %s

!b = !kernel.buffer<i64[8]>

// What comes from outside a loop is held to its end, though the body reads it
// only at its start. The two branches share their memory.
// CHECK: #entry.code<workspace 192>
// CHECK: kernel.alloc at <[0]>
// CHECK: kernel.repeat
// CHECK: kernel.alloc at <[64]>
// CHECK: kernel.alloc at <[128]>
// CHECK: else
// CHECK: kernel.alloc at <[128]>
module {
  func.func @program(%x: !b, %p: !kernel.buffer<b8[1]>) {
    %outer = kernel.alloc : !b
    kernel.call "sort" <[8]> %x to %outer with <[8]> : !b to !b
    kernel.repeat count <[3]> {
      %inner = kernel.alloc : !b
      kernel.call "sort" <[8]> %outer to %inner with <[8]> : !b to !b
      kernel.if %p : !kernel.buffer<b8[1]> {
        %a = kernel.alloc : !b
        kernel.call "sort" <[8]> %inner to %a with <[8]> : !b to !b
      } else {
        %b = kernel.alloc : !b
        kernel.call "sort" <[8]> %inner to %b with <[8]> : !b to !b
      }
    }
    return
  }
}

// -----

func.func @f(%p: !kernel.buffer<b8[2]>) {
  // expected-error @+1 {{needs a buffer of one bool}}
  kernel.if %p : !kernel.buffer<b8[2]> {} else {}
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs either a bool or one count}}
  kernel.repeat {}
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[2]>) {
  // expected-error @+1 {{needs pairs of equal buffers to swap}}
  kernel.repeat count <[2]> swapping %x : !kernel.buffer<f32[2]> {}
  return
}

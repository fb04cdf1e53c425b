// RUN: thunderc-opt %s --plan-memory | FileCheck %s

!b = !kernel.buffer<i64[100]>

// The third buffer takes the first's place.
// CHECK: workspace = #prims.exprs<[1664]>
// CHECK: kernel.alloc at <[0]>
// CHECK: kernel.alloc at <[832]>
// CHECK: kernel.alloc at <[0]>
module attributes {prims.signature = {arguments = {tuple = []}, results = {tuple = []}}} {
  func.func @program(%x: !b) {
    %a = kernel.alloc : !b
    %b = kernel.alloc : !b
    %c = kernel.alloc : !b
    kernel.argsort %x to %a length <[100]> count <[100]> : !b, !b
    kernel.argsort %a to %b length <[100]> count <[100]> : !b, !b
    kernel.argsort %b to %c length <[100]> count <[100]> : !b, !b
    kernel.argsort %c to %x length <[100]> count <[100]> : !b, !b
    return
  }
}

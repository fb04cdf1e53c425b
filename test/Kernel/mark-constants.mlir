// RUN: thunderc-opt %s --mark-constants | FileCheck %s
// RUN: sed 's/kernel.weight "w"/kernel.alloc/' %s | thunderc-opt --mark-constants | not grep constant
// RUN: sed 's/%mixed = kernel.alloc/& constant/' %s | not thunderc-opt --mark-constants --fold-constants 2>&1 \
// RUN:   | grep 'fills a constant buffer, but cannot run at compile time'

!b = !kernel.buffer<i64[8]>

func.func @program(%x: !b) {
  %w = kernel.weight "w" : !b
  // CHECK: kernel.weight
  // CHECK-NEXT: kernel.alloc constant
  // CHECK-NEXT: kernel.alloc constant
  // CHECK-NEXT: kernel.alloc :
  %once = kernel.alloc : !b
  %twice = kernel.alloc : !b
  %mixed = kernel.alloc : !b
  kernel.call "sort" <[8]> %w to %once with <[8]> : !b to !b
  kernel.call "sort" <[8]> %once to %twice with <[8]> : !b to !b
  kernel.call "sort" <[8]> %x to %mixed with <[8]> : !b to !b
  return
}

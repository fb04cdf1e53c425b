// Stands in for posix_memalign, with which a library allocates everything.

#ifndef SERVICE_ALLOCATOR_H
#define SERVICE_ALLOCATOR_H

typedef enum { NoGuard, GuardBelow, GuardAbove } Guard;

// With a guard, each of this thread's allocations touches an inaccessible page,
// starts with bytes that depend on the side, and is counted.
typedef struct {
  Guard guard;
  // The allocation that brings `made` to `failing` fails.
  long made, failing, unfreed;
} Allocator;

extern _Thread_local Allocator allocator;

#endif // SERVICE_ALLOCATOR_H

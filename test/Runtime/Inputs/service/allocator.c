#include "allocator.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Thread_local Allocator allocator;

// ThreadSanitizer has to see every allocation itself.
#if !__has_feature(thread_sanitizer)

enum { GuardBytes = 1 << 20, MostUnfreed = 1024 };

static struct {
  char *memory, *mapping;
  size_t mappedBytes;
} unfreed[MostUnfreed];

static char *allocateGuarded(size_t alignment, size_t bytes) {
  size_t page = getpagesize(), room = (bytes + page - 1) / page * page;
  size_t mappedBytes = room + 2 * GuardBytes;
  char *mapping =
      mmap(NULL, mappedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *memory = mapping + GuardBytes;
  assert(mprotect(memory, room, PROT_READ | PROT_WRITE) == 0);
  memset(memory, allocator.guard == GuardAbove ? 0xff : 0x3c, room);
  if (allocator.guard == GuardAbove)
    memory += (room - bytes) / alignment * alignment;
  assert(allocator.unfreed < MostUnfreed);
  unfreed[allocator.unfreed++] =
      (__typeof__(*unfreed)){memory, mapping, mappedBytes};
  return memory;
}

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  if (allocator.guard == NoGuard)
    *memory = memalign(alignment, bytes);
  else if (++allocator.made == allocator.failing)
    *memory = NULL;
  else
    *memory = allocateGuarded(alignment, bytes);
  return *memory ? 0 : ENOMEM;
}

void freeInGlibc(void *memory) __asm__("__libc_free");

void free(void *memory) {
  for (long at = 0; at < allocator.unfreed; ++at)
    if (unfreed[at].memory == memory) {
      munmap(unfreed[at].mapping, unfreed[at].mappedBytes);
      unfreed[at] = unfreed[--allocator.unfreed];
      return;
    }
  freeInGlibc(memory);
}

#endif

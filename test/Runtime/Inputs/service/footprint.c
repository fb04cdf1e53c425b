#include "footprint.h"

#include <assert.h>
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

// A block's size depends a little on where it lies, and the heap may grow for
// fragmentation alone.
enum { MallocSlack = 1 << 10, ResidentSlack = 4 << 20 };

// malloc counts the small blocks in a thread's cache as in use. That cache
// always has the same size once it is full.
static void fillMallocCache(void) {
  enum { Largest = 1032, Count = 64 };
  for (size_t bytes = 24; bytes <= Largest; bytes += 16) {
    void *volatile blocks[Count];
    for (int at = 0; at < Count; ++at)
      blocks[at] = malloc(bytes);
    for (int at = 0; at < Count; ++at)
      free(blocks[at]);
  }
}

static long countEntries(const char *folder) {
  DIR *stream = opendir(folder);
  long count = -2;
  while (readdir(stream))
    ++count;
  closedir(stream);
  return count;
}

static long countLines(const char *path) {
  FILE *file = fopen(path, "r");
  long count = 0;
  for (int byte; (byte = getc(file)) != EOF;)
    count += byte == '\n';
  fclose(file);
  return count;
}

Footprint measure(void) {
  long mapped = 0, resident = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  assert(fscanf(file, "%ld %ld", &mapped, &resident) == 2);
  fclose(file);
  Footprint now = {.mappedBytes = mapped * getpagesize(),
                   .residentBytes = resident * getpagesize(),
                   .mappings = countLines("/proc/self/maps"),
                   .files = countEntries("/proc/self/fd"),
                   .threads = countEntries("/proc/self/task")};
  fillMallocCache();
  struct mallinfo2 use = mallinfo2();
  now.mallocBytes = use.uordblks + use.hblkhd;
  return now;
}

static void print(const char *when, Footprint of) {
  fprintf(stderr,
          "%s: %ld bytes from malloc, %ld resident, %ld mappings, %ld files, "
          "%ld threads\n",
          when, of.mallocBytes, of.residentBytes, of.mappings, of.files,
          of.threads);
}

void checkNoGrowth(Footprint before) {
  Footprint after = measure();
  print("before", before), print("after", after);
  assert(after.mallocBytes <= before.mallocBytes + MallocSlack);
  assert(after.residentBytes <= before.residentBytes + ResidentSlack);
  assert(after.mappings <= before.mappings && after.files == before.files &&
         after.threads == before.threads);
}

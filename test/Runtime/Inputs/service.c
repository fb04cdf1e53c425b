// service WHAT LIBRARY [OTHER]: does to a library what a long-lived server may.
// The library takes f32[rows, 3] and the index of a row.

#define _GNU_SOURCE
#include <thunderc/thunderc.h>

#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// So many rows are shared out among threads.
enum { Few = 4, Many = 100000, MostResults = 64 };

static const char *path, *other;
static void *handle;
static const thunderc_library *library;
static float data[2 * 3 * Many];

// The library's allocation with this number fails.
static atomic_long failing, allocations;

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  *memory = ++allocations == failing ? NULL : memalign(alignment, bytes);
  return *memory ? 0 : ENOMEM;
}

static const thunderc_library *open(const char *file) {
  assert((handle = dlopen(file, RTLD_NOW)));
  __typeof__(&thunderc_get_library) get = dlsym(handle, "thunderc_get_library");
  return get(THUNDERC_ABI_VERSION);
}

typedef struct {
  int64_t rows, index, step;
  thunderc_context context;
  thunderc_status status;
} Call;

static Call callOf(int64_t rows) {
  return (Call){rows, 1, 1, {.size = sizeof(thunderc_context), .threads = 3}};
}

// Returns a hash of the first result's bits.
static uint64_t run(Call *call) {
  const int64_t shape[] = {call->rows, 3}, one = 1;
  const int64_t strides[] = {3 * call->step, call->step};
  const thunderc_device cpu = {THUNDERC_DEVICE_CPU, 0};
  const thunderc_value arguments[] = {
      {THUNDERC_TENSOR,
       .as.tensor =
           {data, cpu, 2, {THUNDERC_DTYPE_FLOAT, 32, 1}, shape, strides}},
      {THUNDERC_TENSOR,
       .as.tensor = {&call->index, cpu, 1, {THUNDERC_DTYPE_INT, 64, 1}, &one}}};
  size_t count = library->signature->num_results;
  thunderc_value results[MostResults];
  memset(results, 0, count * sizeof(thunderc_value));
  call->status = library->call(arguments, 2, results, count, &call->context);
  if (call->status != THUNDERC_OK)
    return 0;
  uint64_t hash = 1;
  const uint32_t *bits = results[0].as.tensor.data;
  for (int64_t at = 0; at < 3 * call->rows; ++at)
    hash = hash * 1000003 + bits[at];
  library->release(results, count);
  return hash;
}

static uint64_t hashOf(int64_t rows) {
  Call call = callOf(rows);
  uint64_t hash = run(&call);
  assert(call.status == THUNDERC_OK);
  return hash;
}

static int entriesOf(const char *folder) {
  DIR *stream = opendir(folder);
  int count = -2;
  while (readdir(stream))
    ++count;
  closedir(stream);
  return count;
}

static size_t bytesInUse(void) {
  struct mallinfo2 use = mallinfo2();
  return use.uordblks + use.hblkhd;
}

static long bytesMapped(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  assert(fscanf(file, "%ld", &pages) == 1);
  fclose(file);
  return pages * getpagesize();
}

// Each allocation of loading and of a first call fails in turn. The call gives
// the status or the right answer, and the next one works.
static void failAllocations(void) {
  Call call = callOf(Many / 4);
  call.step = 2;
  uint64_t expected = run(&call);
  int refused = 0;
  for (failing = 1;; ++failing) {
    dlclose(handle);
    allocations = 0;
    library = open(path);
    uint64_t hash = run(&call);
    if (allocations < failing)
      break;
    refused += call.status == THUNDERC_OUT_OF_MEMORY;
    assert(call.status == THUNDERC_OUT_OF_MEMORY
               ? strstr(call.context.message, "memory") ||
                     strstr(call.context.message, "cannot allocate")
               : hash == expected);
    assert(run(&call) == expected);
  }
  assert(expected && refused > 40);
}

// With no room for their stacks, libgomp would end the process.
static void haveNoThreads(void) {
  Call call = callOf(Many);
  call.context.threads = 1;
  uint64_t expected = run(&call);
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = bytesMapped() + (48 << 20);
  setrlimit(RLIMIT_AS, &limit);
  call.context.threads = 1000;
  assert(run(&call) == expected && run(&call) == expected);
}

static uint64_t ofFew, ofMany;

static void *callOften(void *unused) {
  for (int done = 0; done < 100000 / 8; ++done)
    assert(done % 4000 ? hashOf(Few) == ofFew : hashOf(Many) == ofMany);
  return unused;
}

static void useThreads(void) {
  ofFew = hashOf(Few), ofMany = hashOf(Many);
  assert(entriesOf("/proc/self/task") == 3);
  pthread_t threads[8];
  for (int thread = 0; thread < 8; ++thread)
    assert(pthread_create(&threads[thread], NULL, callOften, NULL) == 0);
  for (int thread = 0; thread < 8; ++thread)
    pthread_join(threads[thread], NULL);
}

// The parent has a pool of threads, and another thread is inside a call.
static void useFork(void) {
  ofFew = hashOf(Few), ofMany = hashOf(Many);
  pthread_t thread;
  assert(pthread_create(&thread, NULL, callOften, NULL) == 0);
  for (int round = 0; round < 4; ++round) {
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      if (round % 2) {
        dlclose(handle);
        library = open(path);
      }
      _exit(hashOf(Many) != ofMany);
    }
    int status = 1;
    assert(waitpid(child, &status, 0) == child && status == 0);
  }
  pthread_join(thread, NULL);
}

static void reload(void) {
  uint64_t expected = hashOf(Many);
  size_t bytes = 0;
  int files = entriesOf("/proc/self/fd");
  for (int round = 0; round < 20; ++round) {
    dlclose(handle);
    assert(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    if (round == 10)
      bytes = bytesInUse();
    assert(round < 10 || bytesInUse() < bytes + 4096);
    library = open(path);
    assert(hashOf(Many) == expected);
  }
  assert(entriesOf("/proc/self/fd") == files);
}

// Half of the calls fail: one kind before it allocates, and one after.
static void leakNothing(void) {
  size_t bytes = 0;
  for (int done = 0; done < 1000000; ++done) {
    static const thunderc_status statuses[] = {THUNDERC_OK, THUNDERC_OK,
                                               THUNDERC_INDEX_OUT_OF_RANGE,
                                               THUNDERC_INVALID_ARGUMENT};
    Call call = callOf(done % 4 == 3 ? -1 : Few + done % 3);
    call.step += done % 4 == 1;
    call.index += done % 4 == 2 ? 99 : 0;
    run(&call);
    assert(call.status == statuses[done % 4]);
    if (done == 1000)
      bytes = bytesInUse();
  }
  assert(bytesInUse() < bytes + 16384);
}

static void useForeignWeights(void) {
  const thunderc_library *stranger = open(other);
  Call call = callOf(Few);
  assert(stranger->open_weights(NULL, &call.context.weights, NULL) == 0);
  run(&call);
  assert(call.status == THUNDERC_INVALID_WEIGHTS &&
         strstr(call.context.message, "opened by another library"));
  stranger->close_weights(call.context.weights);
  assert(library->open_weights(NULL, &call.context.weights, NULL) == 0);
  assert(run(&call) == hashOf(Few));
}

// `other` is a command that compiles another program to the same path.
static void replace(void) {
  uint64_t expected = hashOf(Few);
  size_t results = library->signature->num_results;
  assert(system(other) == 0);
  assert(hashOf(Few) == expected && hashOf(Many) != 0);
  dlclose(handle);
  assert(open(path)->signature->num_results != results);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } tests[] = {{"allocations", failAllocations},
               {"no-threads", haveNoThreads},
               {"threads", useThreads},
               {"fork", useFork},
               {"reload", reload},
               {"leaks", leakNothing},
               {"foreign-weights", useForeignWeights},
               {"replace", replace}};
  for (size_t at = 0; at < sizeof(data) / sizeof(float); ++at)
    data[at] = (float)(at * 7919 % 1009) / 500;
  assert(argc > 2);
  other = argv[3];
  library = open(path = argv[2]);
  for (size_t at = 0; at < sizeof(tests) / sizeof(tests[0]); ++at)
    if (strcmp(argv[1], tests[at].name) == 0) {
      tests[at].run();
      return 0;
    }
  return 2;
}

// service TRIAL LIBRARY [ARGUMENT]: does to a library what a long-lived server
// may. client.h says which libraries will do.

#include "allocator.h"
#include "client.h"
#include "footprint.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *path, *argument;

static thunderc_instance *makeInstance(void) {
  thunderc_instance *instance = NULL;
  assert(!library->num_state || !library->create_instance(&instance, NULL));
  return instance;
}

static void dropInstance(thunderc_instance *instance) {
  if (instance)
    library->destroy_instance(instance);
}

// Of a conversation on a new instance.
static uint64_t hashOf(int64_t rows) {
  Client client = makeClient();
  client.context.instance = makeInstance();
  uint64_t hash = converse(&client, rows);
  dropInstance(client.context.instance);
  return hash;
}

// The tensors that scripts/guard-pages cannot reach are in the library's own
// allocations: the state, and whatever has a size from data. Each size gets a
// new load, which has kept no larger block.
static void guardAllocations(void) {
  for (int64_t rows = FewRows, many = manyRows(); rows <= many;
       rows += 1 + rows / 2) {
    uint64_t expected = hashOf(rows);
    for (Guard guard = GuardBelow; guard <= GuardAbove; ++guard) {
      unload();
      assert(allocator.unfreed == 0);
      allocator.guard = guard;
      load(path);
      assert(hashOf(rows) == expected);
    }
    allocator.guard = NoGuard;
    unload(), load(path);
  }
}

// Each allocation of loading and of a conversation fails in turn. The step that
// is refused works when it is repeated, and nothing is left after unloading.
static void failAllocations(void) {
  Client client = makeClient();
  client.step = 2;
  int64_t rows = manyRows() / 4;
  uint64_t expected = converse(&client, rows);
  long failing = 0;
  unload();
  do {
    allocator = (Allocator){.guard = GuardAbove, .failing = ++failing};
    load(path);
    if (converse(&client, rows) != expected)
      assert(client.isSpoiled && converse(&client, rows) == expected);
    unload();
    assert(allocator.unfreed == 0);
  } while (allocator.made >= failing);
  fprintf(stderr, "%ld allocations, %ld refusals\n", allocator.made,
          client.refusals);
  // A library can do without the rest: a team, or the memory for a long sort.
  assert(client.refusals > allocator.made / 2);
}

// With no room for their stacks, libgomp would end the process.
static void haveNoThreads(void) {
  Client client = makeClient();
  client.context.threads = 1;
  uint64_t expected = converse(&client, manyRows());
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = measure().mappedBytes + (48 << 20);
  setrlimit(RLIMIT_AS, &limit);
  client.context.threads = 1000;
  for (int turn = 0; turn < 2; ++turn)
    assert(converse(&client, manyRows()) == expected);
}

static uint64_t ofFew, ofMany;
static atomic_bool isOver;

// All threads compete for the library's own instance, which they only reset and
// fork.
static void forkOwnInstance(thunderc_instance *to) {
  thunderc_status status = library->reset(NULL);
  assert(status == THUNDERC_OK || status == THUNDERC_BUSY);
  status = library->copy_state(to, NULL);
  assert(status == THUNDERC_OK || status == THUNDERC_BUSY);
}

static void *converseOften(void *times) {
  Client client = makeClient();
  for (long done = 0; done < (long)times && !isOver; ++done) {
    if ((client.context.instance = makeInstance()))
      forkOwnInstance(client.context.instance);
    assert(done % 100 ? converse(&client, FewRows) == ofFew
                      : converse(&client, manyRows()) == ofMany);
    dropInstance(client.context.instance);
  }
  return NULL;
}

// The argument is the number of conversations on each thread.
static void useThreads(void) {
  enum { Callers = 8 };
  ofFew = hashOf(FewRows), ofMany = hashOf(manyRows());
  // The callers are also to race for what a first call sets up.
  unload(), load(path);
  pthread_t threads[Callers];
  void *times = (void *)atol(argument);
  for (int thread = 0; thread < Callers; ++thread)
    assert(!pthread_create(&threads[thread], NULL, converseOften, times));
  for (int thread = 0; thread < Callers; ++thread)
    pthread_join(threads[thread], NULL);
}

static void runInChild(void (*work)(void)) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    work();
    _exit(0);
  }
  int status = 1;
  assert(waitpid(child, &status, 0) == child && status == 0);
}

static Client inherited;

static void goOn(void) {
  assert(converse(&inherited, manyRows()) == ofMany);
  assert(hashOf(manyRows()) == ofMany);
}

static void startAfresh(void) {
  unload(), load(path);
  assert(hashOf(manyRows()) == ofMany);
}

// The parent has a pool of threads, and another thread is making calls.
static void useFork(void) {
  inherited = makeClient();
  inherited.context.instance = makeInstance();
  ofFew = hashOf(FewRows), ofMany = converse(&inherited, manyRows());
  pthread_t thread;
  assert(!pthread_create(&thread, NULL, converseOften, (void *)INTPTR_MAX));
  for (int round = 0; round < 4; ++round)
    runInChild(round % 2 ? startAfresh : goOn);
  isOver = true;
  pthread_join(thread, NULL);
  goOn();
}

static void findInstanceBusy(void) {
  assert(library->reset(&inherited.context) == THUNDERC_BUSY);
  assert(call(&inherited, FewRows) == THUNDERC_BUSY);
  assert(hashOf(manyRows()) == ofMany);
}

static void forkInsideCall(void) {
  runInChild(findInstanceBusy);
  findInstanceBusy();
}

// For a library with state and an operator. While an instance is in a call,
// others work, in the process and in its child.
static void interruptCall(void) {
  ofMany = hashOf(manyRows());
  inherited = makeClient();
  Client client = makeClient(), undisturbed = makeClient();
  client.insideOperator = forkInsideCall;
  undisturbed.context.instance = makeInstance();
  assert(!call(&client, manyRows()) && !call(&undisturbed, manyRows()));
  assert(client.hash == undisturbed.hash);
}

// The argument is the number of threads that each call uses.
static void reload(void) {
  Client client = makeClient();
  client.context.threads = atoi(argument);
  uint64_t expected = converse(&client, manyRows());
  Footprint before;
  for (int round = 0; round < 110; ++round) {
    unload();
    assert(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    if (round == 10)
      before = measure();
    load(path);
    if (round % 10)
      converse(&client, FewRows);
    else
      assert(converse(&client, manyRows()) == expected);
  }
  unload();
  checkNoGrowth(before);
  assert(before.threads == client.context.threads);
}

// One kind of call fails before it allocates, and one after.
static void makeBadCalls(Client *client) {
  assert(call(client, -1) == THUNDERC_INVALID_ARGUMENT);
  client->index = 1 << 20;
  assert(call(client, FewRows) == THUNDERC_INDEX_OUT_OF_RANGE);
  client->index = 1;
}

// The argument is the number of calls.
static void leakNothing(void) {
  enum { Cycle = 2 * 31, WarmUp = 20 * Cycle };
  Client client = makeClient();
  Footprint before;
  hashOf(manyRows());
  for (long turn = 0; turn <= WarmUp || client.calls < atol(argument); ++turn) {
    if (turn == WarmUp)
      before = measure(), client.calls = 0;
    client.context.instance = makeInstance();
    client.step = 1 + turn % 2;
    converse(&client, FewRows + turn % (Cycle / 2));
    makeBadCalls(&client);
    dropInstance(client.context.instance);
  }
  checkNoGrowth(before);
}

// The argument is another library.
static void useForeignWeights(void) {
  load(argument);
  const thunderc_library *stranger = library;
  load(path);
  Client client = makeClient();
  assert(!stranger->open_weights(NULL, &client.context.weights, NULL));
  assert(call(&client, FewRows) == THUNDERC_INVALID_WEIGHTS &&
         strstr(client.context.message, "opened by another library"));
  stranger->close_weights(client.context.weights);
  assert(!library->open_weights(NULL, &client.context.weights, NULL));
  assert(call(&client, FewRows) == THUNDERC_OK);
}

// The argument is a command that compiles another program to the same path.
static void replace(void) {
  Client before = makeClient(), after = makeClient();
  size_t results = library->signature->num_results;
  assert(!call(&before, FewRows) && system(argument) == 0);
  assert(!call(&after, FewRows) && after.hash == before.hash);
  assert(call(&after, manyRows()) == THUNDERC_OK);
  unload(), load(path);
  assert(library->signature->num_results != results);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } trials[] = {{"guards", guardAllocations},
                {"allocations", failAllocations},
                {"no-threads", haveNoThreads},
                {"threads", useThreads},
                {"fork", useFork},
                {"interrupt", interruptCall},
                {"reload", reload},
                {"leaks", leakNothing},
                {"foreign-weights", useForeignWeights},
                {"replace", replace}};
  assert(argc > 2);
  argument = argv[3];
  load(path = argv[2]);
  for (size_t at = 0; at < sizeof(trials) / sizeof(*trials); ++at)
    if (strcmp(argv[1], trials[at].name) == 0) {
      trials[at].run();
      return 0;
    }
  return 2;
}

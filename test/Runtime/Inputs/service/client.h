// Uses any library that takes f32[rows, WIDTH] and an index in i64[1]. It may
// have state, draw random numbers, and call an operator on one f32 tensor.

#ifndef SERVICE_CLIENT_H
#define SERVICE_CLIENT_H

#include <thunderc/thunderc.h>

#include <stdbool.h>

extern const thunderc_library *library;

void load(const char *path);
void unload(void);

enum { FewRows = 4, MostResults = 64 };
// Enough rows for a kernel to be shared out among threads.
int64_t manyRows(void);

// One thread's side of the calls.
typedef struct {
  thunderc_context context;
  // The first argument has every `step`-th element of some data.
  int64_t index, step;
  // Unless NULL, the custom operator runs this.
  void (*insideOperator)(void);
  long calls, refusals;
  // Whether a failure has left the state unspecified.
  bool isSpoiled;
  // Of all that the library has returned.
  uint64_t hash;
  thunderc_generator generator;
  // Each call finds what the one before it left here.
  thunderc_value results[MostResults];
} Client;

Client makeClient(void);
thunderc_status call(Client *client, int64_t rows);

// Plans, calls, and with state also forks, reads and resets. It repeats a step
// that runs out of memory, and leaves the context's instance reset. Returns a
// hash of the results and the state.
uint64_t converse(Client *client, int64_t rows);

#endif // SERVICE_CLIENT_H

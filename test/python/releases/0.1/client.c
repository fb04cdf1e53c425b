// client LIBRARY: uses release 0.1's C interface, and aborts if that fails.

#include "thunderc.h"

#include <assert.h>
#include <dlfcn.h>
#include <string.h>

int main(int argc, char **argv) {
  assert(argc == 2);
  __typeof__(&thunderc_get_library) get =
      dlsym(dlopen(argv[1], RTLD_NOW), "thunderc_get_library");
  const thunderc_library *library = get(THUNDERC_ABI_VERSION);
  const thunderc_signature *signature = library->signature;
  assert(signature->num_arguments == 4 && signature->num_results == 2);
  assert(strcmp(signature->arguments[3].name, "count") == 0 &&
         signature->arguments[3].flags & THUNDERC_WRITTEN);
  assert(signature->returned->kind == THUNDERC_DICT);

  float x[] = {3, 1, 0, 4, 5, 6}, w[] = {1, 2, 3};
  int64_t count = 5;
  thunderc_value arguments[4], results[2] = {0};
  memcpy(arguments, signature->arguments, sizeof(arguments));
  for (int index = 0; index < 4; ++index)
    arguments[index].flags = 0;
  arguments[0].as.tensor.data = x;
  arguments[1].as.tensor.data = w;
  arguments[2].as.integer = 2;
  arguments[3].as.tensor.data = &count;

  // A library must not look beyond the size that the context states.
  struct {
    thunderc_context context;
    char beyond[64];
  } padded = {{.size = sizeof(thunderc_context)}};
  memset(padded.beyond, 1, sizeof(padded.beyond));
  thunderc_context *context = &padded.context;
  size_t workspace = 0;
  assert(!library->plan(arguments, 4, results, 2, &workspace, context));
  assert(results[0].as.tensor.shape[0] == 2);

  memset(results, 0, sizeof(results));
  assert(!library->call(arguments, 4, results, 2, context));
  const float *top = results[0].as.tensor.data;
  const int64_t *where = results[1].as.tensor.data;
  assert(top[0] == 3 && top[1] == 10 && where[0] == 0 && where[1] == 2);
  assert(count == 7 && results[0].flags & THUNDERC_OWNED);
  library->release(results, 2);

  arguments[0].as.tensor.ndim = 1;
  assert(library->call(arguments, 4, results, 2, context) ==
             THUNDERC_INVALID_ARGUMENT &&
         strncmp(context->message, "x: ", 3) == 0);
  return 0;
}

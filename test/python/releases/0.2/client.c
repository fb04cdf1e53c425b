// client LIBRARY: uses what release 0.2 added to the C interface, and aborts if
// that fails.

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
  assert(signature->num_arguments == 1 && signature->flags == 0);
  assert(signature->num_symbols == 1 && signature->num_sizes <= 8 &&
         strcmp(signature->sizes[0].text, "batch") == 0);

  // A library must not look beyond the size that the context states.
  struct {
    thunderc_context context;
    char beyond[64];
  } padded = {{.size = sizeof(thunderc_context)}};
  memset(padded.beyond, 1, sizeof(padded.beyond));
  thunderc_context *context = &padded.context;
  int64_t sizes[8] = {2};
  assert(!library->evaluate(sizes, context));
  assert(!library->open_weights(NULL, &context->weights, context) &&
         context->weights);

  float x[] = {3, 1, 0, 4, 5, 6};
  thunderc_value argument = signature->arguments[0], result = {0};
  const int64_t shape[] = {sizes[-1 - argument.as.tensor.shape[0]], 3};
  argument.as.tensor.data = x;
  argument.as.tensor.shape = shape;
  assert(!library->call(&argument, 1, &result, 1, context));
  const float *sums = result.as.tensor.data;
  assert(result.as.tensor.shape[0] == 2 && sums[0] == 10 && sums[1] == 64);
  library->release(&result, 1);
  library->close_weights(context->weights);

  assert(library->open_weights(argv[1], &context->weights, context) ==
         THUNDERC_INVALID_WEIGHTS);
  return 0;
}

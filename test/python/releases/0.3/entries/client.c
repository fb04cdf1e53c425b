// client LIBRARY: uses what release 0.3 added to the C interface and to the
// generated header, and aborts if that fails.

#include "model.h"

#include <assert.h>
#include <dlfcn.h>

static void *opened;

// The header would have this linked in.
const thunderc_library *model_get_library(uint32_t version) {
  __typeof__(&thunderc_get_library) get = dlsym(opened, "thunderc_get_library");
  return get(version);
}

static int32_t negate(thunderc_operation *operation) {
  const float *x = operation->arguments[0].as.tensor.data;
  float *y = operation->results[0].as.tensor.data;
  y[0] = -x[0], y[1] = -x[1];
  return *(int32_t *)operation->user;
}

int main(int argc, char **argv) {
  assert(argc == 2);
  opened = dlopen(argv[1], RTLD_NOW);
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  assert(library->num_entries == 2 && library->num_state == 1);
  assert(strcmp(library->entries[1]->name, "draw") == 0 &&
         library->entries[1]->flags & THUNDERC_RANDOM);

  thunderc_context context = model_context();
  context.flags = THUNDERC_SKIP_CHECKSUM;
  assert(!library->open_weights(NULL, &context.weights, &context));
  thunderc_instance *first, *second;
  float x[model_LENGTH_add_in_x(2)] = {1, 1, 0, 0}, sum, *total;
  assert(!model_create(&first, &context));
  assert(!model_call_add(2, x, &sum, first, &context) && sum == 39);
  assert(!model_fork(&second, first, &context));
  assert(!model_reset(first, &context));
  assert(!model_state_total(second, &total, &context) && total[1] == 26);
  model_release_state(second);

  float drawn[2], again[2];
  int32_t failure = 0;
  thunderc_generator generator = {.seed = 7};
  thunderc_operator supplied = {"old::negate", negate, &failure};
  context.generator = &generator;
  context.operators = &supplied;
  context.num_operators = 1;
  assert(!model_call_draw(drawn, first, &context));
  assert(drawn[1] >= -20 && drawn[1] <= -19 && generator.offset != 0);
  generator.offset = 0;
  assert(!model_call_draw(again, first, &context) && again[1] == drawn[1]);
  failure = 1;
  assert(model_call_draw(again, first, &context) == THUNDERC_OPERATOR_FAILED);

  model_destroy(first);
  model_destroy(second);
  library->close_weights(context.weights);
  return 0;
}

#include "client.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MostElements = 300000, LongestStep = 2 };

const thunderc_library *library;
static void *handle;
static float data[MostElements * LongestStep];

__attribute__((constructor)) static void makeData(void) {
  for (size_t at = 0; at < sizeof(data) / sizeof(*data); ++at)
    data[at] = (float)(at * 7919 % 1009) / 500;
}

void load(const char *path) {
  assert((handle = dlopen(path, RTLD_NOW)));
  __typeof__(&thunderc_get_library) get = dlsym(handle, "thunderc_get_library");
  library = get(THUNDERC_ABI_VERSION);
}

void unload(void) { assert(dlclose(handle) == 0); }

static int64_t width(void) {
  return library->signature->arguments[0].as.tensor.shape[1];
}

int64_t manyRows(void) {
  int64_t allowed = library->signature->sizes[0].max;
  return allowed < MostElements / width() ? allowed : MostElements / width();
}

static int64_t countElements(const thunderc_tensor *tensor) {
  int64_t count = 1;
  for (int dim = 0; dim < tensor->ndim; ++dim)
    count *= tensor->shape[dim];
  return count;
}

static int32_t negate(thunderc_operation *operation) {
  const thunderc_tensor *x = &operation->arguments[0].as.tensor;
  float *y = operation->results[0].as.tensor.data;
  for (int64_t at = 0, count = countElements(x); at < count; ++at)
    y[at] = -((const float *)x->data)[at];
  const Client *client = operation->user;
  if (client->insideOperator)
    client->insideOperator();
  return 0;
}

Client makeClient(void) {
  return (Client){.context = {.size = sizeof(thunderc_context), .threads = 3},
                  .index = 1,
                  .step = 1};
}

static void mix(Client *client, uint64_t number) {
  client->hash = client->hash * 1000003 + number;
}

// The tensor has to be dense.
static void mixElements(Client *client, const thunderc_tensor *tensor) {
  const uint32_t *words = tensor->data;
  int64_t count = countElements(tensor) * tensor->dtype.bits / 32;
  for (int64_t at = 0; at < count; ++at)
    mix(client, words[at]);
}

// Calls the library, or with `planned` only plans.
static thunderc_status enter(Client *client, int64_t rows,
                             thunderc_value *planned) {
  const int64_t shape[] = {rows, width()}, one = 1;
  const int64_t strides[] = {width() * client->step, client->step};
  const thunderc_device cpu = {THUNDERC_DEVICE_CPU, 0};
  const thunderc_dtype f32 = {THUNDERC_DTYPE_FLOAT, 32, 1},
                       i64 = {THUNDERC_DTYPE_INT, 64, 1};
  const thunderc_value arguments[] = {
      {THUNDERC_TENSOR, .as.tensor = {data, cpu, 2, f32, shape, strides}},
      {THUNDERC_TENSOR, .as.tensor = {&client->index, cpu, 1, i64, &one}}};
  size_t count = library->signature->num_results;
  assert(count <= MostResults);
  if (planned)
    return library->plan(arguments, 2, planned, count, NULL, &client->context);
  const thunderc_operator any = {NULL, negate, client};
  client->generator = (thunderc_generator){.seed = 1};
  client->context.generator = &client->generator;
  client->context.operators = &any;
  client->context.num_operators = 1;
  ++client->calls;
  return library->call(arguments, 2, client->results, count, &client->context);
}

thunderc_status call(Client *client, int64_t rows) {
  thunderc_status status = enter(client, rows, NULL);
  for (size_t at = 0; !status && at < library->signature->num_results; ++at) {
    const thunderc_value *result = &client->results[at];
    mix(client, countElements(&result->as.tensor));
    if (result->flags & THUNDERC_VIEW)
      mix(client, result->as.tensor.strides[0]);
    else
      mixElements(client, &result->as.tensor);
  }
  return status;
}

// As a careless caller would, it releases nothing after a failure.
static thunderc_status plan(Client *client, int64_t rows) {
  thunderc_value planned[MostResults];
  thunderc_status status = enter(client, rows, planned);
  if (status == THUNDERC_OK)
    library->release(planned, library->signature->num_results);
  return status;
}

static bool ranOutOfMemory(Client *client, thunderc_status status) {
  if (status == THUNDERC_OK)
    return false;
  char *message = client->context.message;
  if ((status != THUNDERC_OUT_OF_MEMORY && status != THUNDERC_INCOMPLETE) ||
      !(strstr(message, "cannot allocate") || strstr(message, "of memory"))) {
    fprintf(stderr, "status %d: %s\n", status, message);
    abort();
  }
  *message = '\0';
  ++client->refusals;
  client->isSpoiled |= status == THUNDERC_INCOMPLETE;
  return true;
}

#define STEP(step)                                                             \
  assert(!ranOutOfMemory(client, step) || (step) == THUNDERC_OK)

static void readState(Client *client) {
  for (size_t at = 0; at < library->num_state; ++at) {
    thunderc_tensor tensor;
    STEP(
        library->get_state(library->state[at].name, &tensor, &client->context));
    mixElements(client, &tensor);
    library->release_state(client->context.instance);
  }
}

static void useState(Client *client, int64_t rows) {
  thunderc_context *context = &client->context;
  thunderc_instance *given = context->instance, *fork, *fresh;
  STEP(library->create_instance(&fork, context));
  STEP(library->copy_state(fork, context));
  STEP(library->reset(context));
  context->instance = fork;
  STEP(call(client, rows));
  readState(client);
  // A static cache is measured again here.
  STEP(call(client, rows - 1));
  STEP(library->create_instance(&fresh, context));
  context->instance = fresh;
  STEP(library->copy_state(fork, context));
  context->instance = fork;
  STEP(call(client, rows));
  context->instance = given;
  library->destroy_instance(fresh);
  library->destroy_instance(fork);
}

uint64_t converse(Client *client, int64_t rows) {
  thunderc_context *context = &client->context;
  client->hash = 1;
  client->isSpoiled = false;
  STEP(plan(client, rows));
  STEP(call(client, rows / 2));
  STEP(library->open_weights(NULL, &context->weights, context));
  STEP(call(client, rows));
  if (library->num_state)
    useState(client, rows);
  library->close_weights(context->weights);
  context->weights = NULL;
  library->release(client->results, library->signature->num_results);
  // A view that owns nothing is left as it was.
  memset(client->results, 0, sizeof(client->results));
  return client->hash;
}

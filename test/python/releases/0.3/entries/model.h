/* Written by thunderc. It goes with the output of the same command. */

#ifndef THUNDERC_HEADER_model
#define THUNDERC_HEADER_model

#include <thunderc/thunderc.h>

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* For a language that cannot call inline functions, compile this file as C,
   with -DTHUNDERC_FUNCTION= */
#ifndef THUNDERC_FUNCTION
#define THUNDERC_FUNCTION static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

const thunderc_library *model_get_library(uint32_t abi_version);

/* A context with the defaults. A function that fails explains why in its
   `message`. Any function may be given NULL instead. */
THUNDERC_FUNCTION thunderc_context model_context(void) {
  thunderc_context context;
  memset(&context, 0, sizeof(context));
  context.size = sizeof(context);
  return context;
}

/* Not part of the interface. */
static inline void model_describe(
    thunderc_value *value, const void *data, uint8_t code, uint8_t bits,
    int32_t ndim, const int64_t *layout) {
  thunderc_tensor *tensor = &value->as.tensor;
  value->kind = THUNDERC_TENSOR;
  tensor->data = (void *)(uintptr_t)data;
  tensor->device.type = THUNDERC_DEVICE_CPU;
  tensor->ndim = ndim;
  tensor->dtype.code = code;
  tensor->dtype.bits = bits;
  tensor->dtype.lanes = 1;
  tensor->shape = layout;
  tensor->strides = layout ? layout + ndim : layout;
}
static inline thunderc_context model_begin(
    const thunderc_context *context, const char *entry,
    thunderc_instance *instance) {
  thunderc_context own = context ? *context : model_context();
  own.entry = entry;
  own.instance = instance;
  return own;
}
static inline thunderc_status model_end(
    thunderc_status status, const thunderc_context *own,
    thunderc_context *context) {
  if (status != THUNDERC_OK && context)
    memcpy(context->message, own->message, sizeof(own->message));
  return status;
}
static inline int64_t model_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t model_max(int64_t a, int64_t b) { return a < b ? b : a; }
static inline int64_t model_floordiv(int64_t a, int64_t b) {
  return b < 1 ? a : a / b - (a % b < 0);
}
static inline int64_t model_mod(int64_t a, int64_t b) {
  return b < 1 ? 0 : a % b + (a % b < 0 ? b : 0);
}

/* Frees a result whose size came from data. */
THUNDERC_FUNCTION void model_release(thunderc_value *result) {
  model_get_library(THUNDERC_ABI_VERSION)->release(result, 1);
}

/* How long the array behind each pointer has to be. */
#define model_LENGTH_add_in_x(size_s3) (2 * (int64_t)(size_s3))
#define model_LENGTH_add_out_0 1

/* A tensor is in row-major order unless it has strides here.

     in_x: float32[2 * s3]
     out_0: float32[]
     instance: whose state to use, or NULL for the library's own

   Returns THUNDERC_OK, or a failure that `context->message` explains. */
THUNDERC_FUNCTION thunderc_status model_call_add(
    int64_t size_s3,
    const float *in_x,
    float *out_0,
    thunderc_instance *instance,
    thunderc_context *context) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  thunderc_status status;
  const int64_t layout0[] = {(int64_t)(2 * (uint64_t)(size_s3)), 1};
  thunderc_context own = model_begin(context, "add", instance);
  thunderc_value values[4];
  memset(values, 0, sizeof(values));
  model_describe(&values[0], in_x, 2, 32, 1, layout0);
  values[0].flags = THUNDERC_READ_ONLY;
  values[1].kind = THUNDERC_DICT;
  values[1].as.collection.items = values + 3;
  values[1].as.collection.count = 1;
  values[3].kind = THUNDERC_INT;
  values[3].as.integer = 3;
  values[3].name = "times";
  model_describe(&values[2], out_0, 2, 32, 0, NULL);
  status = model_end(library->call(values, 2, values + 2, 1, &own), &own, context);
  return status;
}

/* How long the array behind each pointer has to be. */
#define model_LENGTH_draw_out_0 2

/* A tensor is in row-major order unless it has strides here.

     out_0: float32[2]
     instance: whose state to use, or NULL for the library's own

   Returns THUNDERC_OK, or a failure that `context->message` explains. */
THUNDERC_FUNCTION thunderc_status model_call_draw(
    float *out_0,
    thunderc_instance *instance,
    thunderc_context *context) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  thunderc_status status;
  static const int64_t layout0[] = {2, 1};
  thunderc_context own = model_begin(context, "draw", instance);
  thunderc_value values[1];
  memset(values, 0, sizeof(values));
  model_describe(&values[0], out_0, 2, 32, 1, layout0);
  status = model_end(library->call(values, 0, values + 0, 1, &own), &own, context);
  return status;
}

/* Not part of the interface. */
static inline thunderc_status model_outdated(thunderc_context *context) {
  if (context)
    strcpy(context->message, "the library's state is not this header's");
  return THUNDERC_INVALID_ARGUMENT;
}
static inline thunderc_status model_find_state(
    thunderc_instance *instance, const char *name, uint8_t bits, int32_t ndim,
    const int64_t *layout, void **data, thunderc_context *context) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  const size_t bytes = (size_t)ndim * sizeof(int64_t);
  thunderc_context own = model_begin(context, NULL, instance);
  thunderc_tensor tensor;
  thunderc_status status = library->num_state
      ? library->get_state(name, &tensor, &own) : model_outdated(&own);
  if (status == THUNDERC_OK &&
      (tensor.dtype.bits != bits || tensor.ndim != ndim ||
       memcmp(tensor.shape, layout, bytes) != 0 ||
       memcmp(tensor.strides, layout + ndim, bytes) != 0))
    status = model_outdated(&own);
  *data = status == THUNDERC_OK ? tensor.data : NULL;
  return model_end(status, &own, context);
}

/* An instance is one copy of the state, and serves one call at a time. NULL is
   the library's own. A new one has the saved values. */
THUNDERC_FUNCTION thunderc_status model_create(
    thunderc_instance **instance, thunderc_context *context) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  return library->num_state ? library->create_instance(instance, context)
                            : model_outdated(context);
}
THUNDERC_FUNCTION void model_destroy(thunderc_instance *instance) {
  if (instance)
    model_get_library(THUNDERC_ABI_VERSION)->destroy_instance(instance);
}
/* Returns the state to its saved values. */
THUNDERC_FUNCTION thunderc_status model_reset(
    thunderc_instance *instance, thunderc_context *context) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  thunderc_context own = model_begin(context, NULL, instance);
  return library->num_state ? model_end(library->reset(&own), &own, context)
                            : model_outdated(context);
}
/* Overwrites one state with another, as to roll back. */
THUNDERC_FUNCTION thunderc_status model_copy(
    thunderc_instance *to, thunderc_instance *from, thunderc_context *context) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  thunderc_context own = model_begin(context, NULL, from);
  return library->num_state
      ? model_end(library->copy_state(to, &own), &own, context)
      : model_outdated(context);
}
/* Makes an instance with a copy of the state of `from`. */
THUNDERC_FUNCTION thunderc_status model_fork(
    thunderc_instance **instance, thunderc_instance *from,
    thunderc_context *context) {
  thunderc_status status = model_create(instance, context);
  if (status == THUNDERC_OK &&
      (status = model_copy(*instance, from, context)) != THUNDERC_OK) {
    model_destroy(*instance);
    *instance = NULL;
  }
  return status;
}

/* Says that one tensor from below will not be written again. Until then, each
   call has to read all of a cache, and not just the filled part. */
THUNDERC_FUNCTION void model_release_state(thunderc_instance *instance) {
  const thunderc_library *library = model_get_library(THUNDERC_ABI_VERSION);
  if (library->num_state)
    library->release_state(instance);
}

/* Each of these gives a tensor of the state, where the program runs. It may be
   read and written between calls. */

/* state_total: float32[2] */
#define model_LENGTH_state_total 2
THUNDERC_FUNCTION thunderc_status model_state_total(
    thunderc_instance *instance, float **data, thunderc_context *context) {
  static const int64_t layout[] = {2, 1};
  void *found;
  thunderc_status status =
      model_find_state(instance, "total", 32, 1, layout, &found, context);
  *data = (float *)found;
  return status;
}

#ifdef __cplusplus
}
#endif

#endif

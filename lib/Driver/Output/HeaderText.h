//===- HeaderText.h - The fixed parts of a generated header -----*- C++ -*-===//
//
// These are for formatv. {0} is the library's name, and {1} is mostly the
// function that it exports.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_DRIVER_OUTPUT_HEADERTEXT_H
#define THUNDERC_DRIVER_OUTPUT_HEADERTEXT_H

namespace thunderc::header_text {

constexpr const char *file =
    R"(/* Written by thunderc. It goes with the output of the same command. */

#ifndef THUNDERC_HEADER_{0}
#define THUNDERC_HEADER_{0}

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
extern "C" {{
#endif

const thunderc_library *{1}(uint32_t abi_version);

/* A context with the defaults. A function that fails explains why in its
   `message`. Any function may be given NULL instead. */
THUNDERC_FUNCTION thunderc_context {0}_context(void) {{
  thunderc_context context;
  memset(&context, 0, sizeof(context));
  context.size = sizeof(context);
  return context;
}

/* Not part of the interface. */
static inline void {0}_describe(
    thunderc_value *value, const void *data, uint8_t code, uint8_t bits,
    int32_t ndim, const int64_t *layout{2}) {{
  thunderc_tensor *tensor = &value->as.tensor;
  value->kind = THUNDERC_TENSOR;
  tensor->data = (void *)(uintptr_t)data;
{3}  tensor->ndim = ndim;
  tensor->dtype.code = code;
  tensor->dtype.bits = bits;
  tensor->dtype.lanes = 1;
  tensor->shape = layout;
  tensor->strides = layout ? layout + ndim : layout;
}
static inline thunderc_context {0}_begin(
    const thunderc_context *context, const char *entry,
    thunderc_instance *instance) {{
  thunderc_context own = context ? *context : {0}_context();
  own.entry = entry;
  own.instance = instance;
  return own;
}
static inline thunderc_status {0}_end(
    thunderc_status status, const thunderc_context *own,
    thunderc_context *context) {{
  if (status != THUNDERC_OK && context)
    memcpy(context->message, own->message, sizeof(own->message));
  return status;
}
{4}{5}{6}
#ifdef __cplusplus
}
#endif

#endif
)";

constexpr const char *onHost = "  tensor->device.type = THUNDERC_DEVICE_CPU;\n";
constexpr const char *onGpu =
    R"(  tensor->device.type = gpu < 0 ? THUNDERC_DEVICE_CPU : THUNDERC_DEVICE_CUDA;
  tensor->device.id = gpu < 0 ? 0 : gpu;
)";

/// As in generated code, a divisor is at least 1.
constexpr const char *sizes =
    R"(static inline int64_t {0}_min(int64_t a, int64_t b) {{ return a < b ? a : b; }
static inline int64_t {0}_max(int64_t a, int64_t b) {{ return a < b ? b : a; }
static inline int64_t {0}_floordiv(int64_t a, int64_t b) {{
  return b < 1 ? a : a / b - (a % b < 0);
}
static inline int64_t {0}_mod(int64_t a, int64_t b) {{
  return b < 1 ? 0 : a % b + (a % b < 0 ? b : 0);
}

/* Frees a result whose size came from data. */
THUNDERC_FUNCTION void {0}_release(thunderc_value *result) {{
  {1}(THUNDERC_ABI_VERSION)->release(result, 1);
}
)";

constexpr const char *entry = R"(
/* How long the array behind each pointer has to be. */
{3}
/* A tensor is in row-major order unless it has strides here.

{4}
   Returns THUNDERC_OK, or a failure that `context->message` explains. */
THUNDERC_FUNCTION thunderc_status {0}_call{2}({5}
    thunderc_context *context) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  thunderc_status status;
{6}  thunderc_value values[{7}];
  memset(values, 0, sizeof(values));
{8}  status = {9};
{10}  return status;
}
)";

constexpr const char *state = R"(
/* Not part of the interface. */
static inline thunderc_status {0}_outdated(thunderc_context *context) {{
  if (context)
    strcpy(context->message, "the library's state is not this header's");
  return THUNDERC_INVALID_ARGUMENT;
}
static inline thunderc_status {0}_find_state(
    thunderc_instance *instance, const char *name, uint8_t bits, int32_t ndim,
    const int64_t *layout, void **data, thunderc_context *context) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  const size_t bytes = (size_t)ndim * sizeof(int64_t);
  thunderc_context own = {0}_begin(context, NULL, instance);
  thunderc_tensor tensor;
  thunderc_status status = library->num_state
      ? library->get_state(name, &tensor, &own) : {0}_outdated(&own);
  if (status == THUNDERC_OK &&
      (tensor.dtype.bits != bits || tensor.ndim != ndim ||
       memcmp(tensor.shape, layout, bytes) != 0 ||
       memcmp(tensor.strides, layout + ndim, bytes) != 0))
    status = {0}_outdated(&own);
  *data = status == THUNDERC_OK ? tensor.data : NULL;
  return {0}_end(status, &own, context);
}

/* An instance is one copy of the state, and serves one call at a time. NULL is
   the library's own. A new one has the saved values. */
THUNDERC_FUNCTION thunderc_status {0}_create(
    thunderc_instance **instance, thunderc_context *context) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  return library->num_state ? library->create_instance(instance, context)
                            : {0}_outdated(context);
}
THUNDERC_FUNCTION void {0}_destroy(thunderc_instance *instance) {{
  if (instance)
    {1}(THUNDERC_ABI_VERSION)->destroy_instance(instance);
}
/* Returns the state to its saved values. */
THUNDERC_FUNCTION thunderc_status {0}_reset(
    thunderc_instance *instance, thunderc_context *context) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  thunderc_context own = {0}_begin(context, NULL, instance);
  return library->num_state ? {0}_end(library->reset(&own), &own, context)
                            : {0}_outdated(context);
}
/* Overwrites one state with another, as to roll back. */
THUNDERC_FUNCTION thunderc_status {0}_copy(
    thunderc_instance *to, thunderc_instance *from, thunderc_context *context) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  thunderc_context own = {0}_begin(context, NULL, from);
  return library->num_state
      ? {0}_end(library->copy_state(to, &own), &own, context)
      : {0}_outdated(context);
}
/* Makes an instance with a copy of the state of `from`. */
THUNDERC_FUNCTION thunderc_status {0}_fork(
    thunderc_instance **instance, thunderc_instance *from,
    thunderc_context *context) {{
  thunderc_status status = {0}_create(instance, context);
  if (status == THUNDERC_OK &&
      (status = {0}_copy(*instance, from, context)) != THUNDERC_OK) {{
    {0}_destroy(*instance);
    *instance = NULL;
  }
  return status;
}

/* Says that one tensor from below will not be written again. Until then, each
   call has to read all of a cache, and not just the filled part. */
THUNDERC_FUNCTION void {0}_release_state(thunderc_instance *instance) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  if (library->num_state)
    library->release_state(instance);
}

/* Each of these gives a tensor of the state, where the program runs. It may be
   read and written between calls. */
)";

constexpr const char *accessor = R"(
/* {3} */
{2}THUNDERC_FUNCTION thunderc_status {0}_{1}(
    thunderc_instance *instance, {4} **data, thunderc_context *context) {{
  static const int64_t layout[] = {{{5}};
  void *found;
  thunderc_status status =
      {0}_find_state(instance, {6}, {7}, {8}, layout, &found, context);
  *data = ({4} *)found;
  return status;
}
)";

} // namespace thunderc::header_text

#endif // THUNDERC_DRIVER_OUTPUT_HEADERTEXT_H

// Calls the library of test_operators_in_c, which draws noise and scales it
// with the operator mine::scale.

#include "model.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static int32_t scale(thunderc_operation *operation, float more) {
  const thunderc_tensor *x = &operation->arguments[0].as.tensor;
  float factor = (float)operation->arguments[1].as.real * more;
  float *y = operation->results[0].as.tensor.data;
  assert(operation->num_arguments == 2 && operation->num_results == 1);
  for (int64_t i = 0; i < x->shape[0]; ++i)
    y[i] = ((const float *)x->data)[i] * factor;
  return 0;
}

#ifdef LINKED
int32_t thunderc_operator_mine_scale(thunderc_operation *operation) {
  return scale(operation, 1);
}
#endif

static int32_t registered(thunderc_operation *operation) {
  if (operation->user)
    return scale(operation, *(float *)operation->user);
  snprintf(operation->message, sizeof(operation->message), "no factor");
  return 7;
}

int main(void) {
  const float x[3] = {1, 2, 3};
  float y[3], noise[3], again[3], more = 10;
  thunderc_context context = {.size = sizeof(context)};
  thunderc_status status = model_call(x, y, noise, &context);
#ifdef LINKED
  assert(status == THUNDERC_OK && y[2] == 9);
#else
  assert(status == THUNDERC_OPERATOR_FAILED);
  assert(strstr(context.message, "mine::scale is not bound"));
#endif

  thunderc_operator mine = {"mine::scale", registered, NULL};
  context.operators = &mine;
  context.num_operators = 1;
  status = model_call(x, y, noise, &context);
  assert(status == THUNDERC_OPERATOR_FAILED);
  assert(strstr(context.message, "mine::scale returned 7: no factor"));
  mine.user = &more;
  status = model_call(x, y, noise, &context);
  assert(status == THUNDERC_OK && y[2] == 81);

  // With no generator, each call has a seed of its own.
  model_call(x, y, again, &context);
  assert(noise[0] != again[0] || noise[1] != again[1]);
  thunderc_generator generator = {.seed = 5};
  context.generator = &generator;
  model_call(x, y, noise, &context);
  generator.offset = 0;
  model_call(x, y, again, &context);
  assert(noise[0] == again[0] && noise[1] == again[1]);
  return 0;
}

/* Calls a library of one f32[8, 64] argument, and prints its f32 result. */

#include <stdio.h>
#include <thunderc/thunderc.h>

int main(void) {
  const thunderc_library *library = thunderc_get_library(THUNDERC_ABI_VERSION);
  static float data[512];
  for (int index = 0; index < 512; ++index)
    data[index] = (float)(index % 7);
  thunderc_value x = library->signature->arguments[0], result = {0};
  x.as.tensor.data = data;
  thunderc_context context = {.size = sizeof(context)};
  if (library->call(&x, 1, &result, 1, &context) != THUNDERC_OK)
    return fprintf(stderr, "%s\n", context.message);
  const int64_t *shape = result.as.tensor.shape;
  for (int64_t index = 0; index < shape[0] * shape[1]; ++index)
    printf("%.9g\n", ((float *)result.as.tensor.data)[index]);
  return 0;
}

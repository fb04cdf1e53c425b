// Calls a compiled trace from C. From the repository's root:
//
//   build/bin/thunderc examples/softmax.trace -o softmax.so
//   cc -I include examples/call_softmax.c ./softmax.so -o call_softmax
//   ./call_softmax

#include <thunderc/thunderc.h>

#include <stdio.h>

enum { Rows = 512, Columns = 1024 };
static float scores[Rows][Columns];

int main(void) {
  const thunderc_library *library = thunderc_get_library(THUNDERC_ABI_VERSION);
  if (!library)
    return 1;

  for (int row = 0; row < Rows; ++row)
    scores[row][row] = 8;
  const int64_t shape[] = {Rows, Columns};
  const thunderc_value argument = {
      .kind = THUNDERC_TENSOR,
      .as.tensor = {.data = scores,
                    .device = {THUNDERC_DEVICE_CPU, 0},
                    .ndim = 2,
                    .dtype = {THUNDERC_DTYPE_FLOAT, 32, 1},
                    .shape = shape}};

  // The library allocates a result that is None. Pass it again to reuse it.
  thunderc_value result = {.kind = THUNDERC_NONE};
  thunderc_context context = {.size = sizeof(context)};
  if (library->call(&argument, 1, &result, 1, &context) != THUNDERC_OK) {
    fprintf(stderr, "error: %s\n", context.message);
    return 1;
  }

  const float *weights = result.as.tensor.data;
  printf("%.5f %.5f\n", weights[0], weights[1]);
  library->release(&result, 1);
  return 0;
}

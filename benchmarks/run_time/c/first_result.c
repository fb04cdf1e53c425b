// The least that a C program does to run a model; see model_costs.py. It calls
// the library that it is linked with on tensors of zeros, and prints a line at
// the first result. After some more calls it prints its workspace's size and
// its peak memory, in bytes.

#include <thunderc/thunderc.h>

#include <stdio.h>
#include <stdlib.h>

enum { MostValues = 64, Calls = 3 };

static size_t bytesOf(const thunderc_tensor *tensor) {
  int64_t last = 0;
  for (int dim = 0; dim < tensor->ndim; ++dim)
    last += (tensor->shape[dim] - 1) * tensor->strides[dim];
  return (size_t)(last + 1) * tensor->dtype.bits / 8;
}

static long peakBytes(void) {
  char line[256];
  long kilobytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof(line), status))
    sscanf(line, "VmHWM: %ld", &kilobytes);
  return kilobytes * 1024;
}

int main(void) {
  const thunderc_library *library = thunderc_get_library(THUNDERC_ABI_VERSION);
  const thunderc_signature *signature = library->signature;
  static thunderc_value arguments[MostValues], results[MostValues];
  if (signature->num_arguments > MostValues ||
      signature->num_results > MostValues)
    return 1;
  for (size_t k = 0; k < signature->num_arguments; ++k) {
    arguments[k].kind = THUNDERC_TENSOR;
    arguments[k].as = signature->arguments[k].as;
    arguments[k].as.tensor.data = calloc(bytesOf(&arguments[k].as.tensor), 1);
  }

  thunderc_context context = {.size = sizeof(context)};
  for (int call = 0; call < Calls; ++call) {
    if (library->call(arguments, signature->num_arguments, results,
                      signature->num_results, &context) != THUNDERC_OK) {
      fprintf(stderr, "error: %s\n", context.message);
      return 1;
    }
    if (call == 0) {
      puts("done");
      fflush(stdout);
    }
  }
  printf("%zu %ld\n", signature->workspace_size, peakBytes());
  return 0;
}

//===- Blas.h - cuBLAS, once for all libraries of a process -----*- C++ -*-===//
//
// A handle holds tens of MB of a GPU's memory, and torch.compile loads a
// library for each region. So libraries look for each other, and share their
// handles.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_CUDA_BLAS_H
#define THUNDERC_RUNTIME_CUDA_BLAS_H

#include "Pool.h"

namespace thunderc::runtime::cuda {

/// A handle, with the functions of the cuBLAS that made it.
struct BlasHandle {
  /// Returns whether `status` is a success, and fails the call if not.
  bool check(Call &call, int status, const char *action) const;

#define BLAS_FUNCTION(name, suffix, ...) int (*name)(__VA_ARGS__);
#include "Api.def"
  const char *(*cublasGetStatusString)(int status);
  void *handle;
};

/// cuBLAS on one GPU. It points into no library of thunderc's, and a change to
/// its layout, Pool's or Block's needs a new version in Blas.cpp.
struct Blas : BlasHandle {
  /// The GPU's context has to be current. Null on failure.
  static Blas *open(Call &call, int ordinal);
  /// To be called once for each `open`, with the context current.
  void close();

  /// A handle holds a stream, so it serves one product at a time.
  Mutex mutex;
  int users;
  /// Without a workspace for each stream, cuBLAS's sums may vary between runs,
  /// and it adds nodes that allocate to a graph.
  Pool workspaces;
};

/// To be called when the library is unloaded, after every `close`.
void leaveBlas();

/// Gemm.cpp. Does what a product's command says, and returns cuBLAS's status.
int multiply(Gpu &gpu, void *stream, const uint64_t *values);

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_BLAS_H

//===- Gemm.cpp - Matrix products by cuBLAS -------------------------------===//

#include "Session.h"

#include <algorithm>
#include <mutex>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

namespace {
/// In elements.
struct Strides {
  int64_t batch, row, column;
};

/// c[batch][m][n] is the sum over k of a[batch][m][k] * b[batch][k][n].
struct Product {
  /// Of a and b, and of c: f32, f64, f16 or bf16.
  int64_t dtype, cDtype;
  int64_t allowsTf32;
  int64_t batch, m, n, k;
  /// Each matrix has a stride of 1, and c has it along its rows.
  Strides a, b, c;
};

/// The parameters of a product's command.
struct Job {
  Product product;
  const void *a, *b;
  void *c, *workspace;
  size_t workspaceBytes;
};

/// How cuBLAS, whose matrices are column-major, sees a matrix's transpose.
struct Operand {
  Operand(Strides strides, int64_t columns) {
    bool isRowMajor = strides.column == 1 && strides.row >= columns;
    operation = isRowMajor ? asIs : transposed;
    leading = std::max(
        static_cast<int>(isRowMajor ? strides.row : strides.column), 1);
  }

  int operation, leading;
};
} // namespace

/// Overwrites c.
extern "C" void thunderc_rt_cuda_gemm(Call *call, const Product *product,
                                      const void *a, const void *b, void *c) {
  if (call->status || std::min({product->batch, product->m, product->n}) == 0)
    return;
  if (std::max({product->batch, product->m, product->n, product->k,
                product->a.row, product->a.column, product->b.row,
                product->b.column, product->c.row}) > INT32_MAX) {
    call->fail(
        THUNDERC_INVALID_ARGUMENT,
        "a size or a stride of a matrix is past cuBLAS's limit of 2^31 - 1");
    return;
  }
  Job job{.product = *product, .a = a, .b = b, .c = c};
  if (const Block *block = call->session->blasWorkspace()) {
    job.workspace = block->data;
    job.workspaceBytes = block->capacity;
  }
  call->session->record({.count = sizeof(job) / sizeof(uint64_t)}, &job);
}

int cuda::multiply(Gpu &gpu, void *stream, const uint64_t *values) {
  Job job;
  memcpy(&job, values, sizeof(job));
  const Product *product = &job.product;
  static constexpr int types[] = {typeF32, typeF64, typeF16, typeBF16};
  static constexpr float floats[] = {1, 0};
  static constexpr double doubles[] = {1, 0};
  int type = types[product->dtype], cType = types[product->cDtype],
      compute = computeF32;
  const void *one = &floats[0], *zero = &floats[1];
  if (type == typeF64) {
    compute = computeF64;
    one = &doubles[0];
    zero = &doubles[1];
  } else if (type == typeF32 && product->allowsTf32) {
    compute = computeTf32;
  }

  // The transpose of c is the product of the transposes of b and a.
  int batch = static_cast<int>(product->batch),
      m = static_cast<int>(product->m), n = static_cast<int>(product->n),
      k = static_cast<int>(product->k);
  Operand left(product->b, n), right(product->a, k);
  int cLeading = std::max(static_cast<int>(product->c.row), n);

  Blas &blas = *gpu.blas;
  std::lock_guard lock(blas.mutex);
  // Setting the stream forgets the workspace.
  int status = blas.cublasSetStream(blas.handle, stream);
  if (status == 0 && job.workspace)
    status =
        blas.cublasSetWorkspace(blas.handle, job.workspace, job.workspaceBytes);
  if (status != 0)
    return status;
  if (batch == 1)
    return blas.cublasGemmEx(blas.handle, left.operation, right.operation, n, m,
                             k, one, job.b, type, left.leading, job.a, type,
                             right.leading, zero, job.c, cType, cLeading,
                             compute, defaultAlgorithm);
  return blas.cublasGemmStridedBatchedEx(
      blas.handle, left.operation, right.operation, n, m, k, one, job.b, type,
      left.leading, product->b.batch, job.a, type, right.leading,
      product->a.batch, zero, job.c, cType, cLeading, product->c.batch, batch,
      compute, defaultAlgorithm);
}

//===- Blas.cpp - cuBLAS --------------------------------------------------===//

#include "Driver.h"
#include "Half.h"
#include "Memory.h"

using namespace standin;

namespace {
enum class BlasStatus {
  Success = 0,
  NotInitialized = 1,
  InvalidValue = 7,
  ExecutionFailed = 13
};
enum DataType : int { F32 = 0, F64 = 1, F16 = 2, BF16 = 14 };
enum ComputeType : int { Compute32 = 68, Compute64 = 70, ComputeTf32 = 77 };
enum Operation : int { Plain, Transposed };

struct Handle {
  Context &context;
  void *stream = nullptr;
  uint64_t workspace = 0;
};

/// A batch of column-major matrices. The shape is that after the operation.
struct Matrices {
  uint64_t elementBytes() const {
    return type == F64 ? 8 : type == F32 ? 4 : 2;
  }
  int64_t storedRows() const { return operation == Plain ? rows : columns; }
  int64_t indexOf(int64_t row, int64_t column) const {
    return operation == Plain ? row + column * leading : column + row * leading;
  }
  uint64_t bytes() const {
    return (indexOf(rows - 1, columns - 1) + 1) * elementBytes();
  }
  uint64_t addressOf(int64_t batch) const {
    return address + batch * stride * elementBytes();
  }

  char name;
  uint64_t address;
  DataType type;
  Operation operation;
  int64_t rows, columns, leading, stride;
};

struct Product {
  void check() const;
  void run() const;
  std::vector<double> gather(const Matrices &matrices, int64_t batch) const;

  Matrices a, b, c;
  int64_t batches;
  ComputeType compute;
  int device = 0;
  double alpha = 0, beta = 0;
};
} // namespace

static double readElement(DataType type, const void *data, int64_t index) {
  if (type == F64 || type == F32)
    return type == F64 ? static_cast<const double *>(data)[index]
                       : static_cast<const float *>(data)[index];
  uint16_t bits = static_cast<const uint16_t *>(data)[index];
  return type == F16 ? Half::widen(bits) : BFloat::widen(bits);
}

static void writeElement(DataType type, void *data, int64_t index,
                         double value) {
  if (type == F64)
    static_cast<double *>(data)[index] = value;
  else if (type == F32)
    static_cast<float *>(data)[index] = value;
  else
    static_cast<uint16_t *>(data)[index] =
        type == F16 ? Half::narrow(value) : BFloat::narrow(value);
}

/// Keeps 10 bits of the fraction.
static double roundToTf32(float value) {
  return std::isnan(value)
             ? value
             : std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) &
                                    ~0x1fffu);
}

void Product::check() const {
  bool isHalf = a.type == F16 || a.type == BF16;
  bool isSupported = compute == Compute64 ? a.type == F64 && c.type == F64
                     : compute == ComputeTf32
                         ? a.type == F32 && c.type == F32
                         : compute == Compute32 && (isHalf || a.type == F32) &&
                               (c.type == a.type || c.type == F32);
  if (a.type != b.type || !isSupported)
    fault(Status::InvalidValue, "unsupported types: A ", a.type, ", B ", b.type,
          ", C ", c.type, ", compute ", compute);
  for (const Matrices &matrices : {a, b, c}) {
    if (matrices.rows < 0 || matrices.columns < 0 || batches < 0 ||
        unsigned(matrices.operation) > Transposed)
      fault(Status::InvalidValue,
            "a size is negative, or an operation unknown");
    if (matrices.leading < std::max<int64_t>(1, matrices.storedRows()))
      fault(Status::InvalidValue, "the leading dimension of ", matrices.name,
            " is ", matrices.leading, ", for ", matrices.storedRows(), " rows");
    if (matrices.address % matrices.elementBytes())
      fault(Status::InvalidValue, matrices.name, " is misaligned");
  }
  if (batches > 1 && c.stride == 0)
    fault(Status::InvalidValue, "the matrices of C overlap");
}

std::vector<double> Product::gather(const Matrices &matrices,
                                    int64_t batch) const {
  std::vector<double> values(matrices.rows * matrices.columns);
  if (values.empty())
    return values;
  const uint8_t *data =
      access(device, matrices.addressOf(batch), matrices.bytes());
  for (int64_t column = 0; column < matrices.columns; ++column)
    for (int64_t row = 0; row < matrices.rows; ++row) {
      double value =
          readElement(matrices.type, data, matrices.indexOf(row, column));
      values[row + column * matrices.rows] =
          compute == ComputeTf32 ? roundToTf32(value) : value;
    }
  return values;
}

void Product::run() const {
  for (int64_t batch = 0; batch < batches && c.rows && c.columns; ++batch) {
    for (const Matrices &factor : {a, b})
      if (a.columns &&
          factor.addressOf(batch) < c.addressOf(batch) + c.bytes() &&
          c.addressOf(batch) < factor.addressOf(batch) + factor.bytes())
        fault(Status::LaunchFailed, "C overlaps ", factor.name,
              " in a matrix product");
    std::vector<double> left = gather(a, batch), right = gather(b, batch), sums;
    uint8_t *result = access(device, c.addressOf(batch), c.bytes());
    for (int64_t column = 0; column < c.columns; ++column) {
      sums.assign(c.rows, 0);
      for (int64_t k = 0; k < a.columns; ++k) {
        double factor = right[k + column * b.rows];
        for (int64_t row = 0; row < c.rows; ++row)
          sums[row] += left[row + k * a.rows] * factor;
      }
      for (int64_t row = 0; row < c.rows; ++row) {
        int64_t index = c.indexOf(row, column);
        double old = beta == 0 ? 0 : beta * readElement(c.type, result, index);
        writeElement(c.type, result, index, alpha * sums[row] + old);
      }
    }
  }
}

static BlasStatus enterBlas(const char *name, const Work &body) {
  Status status = enter(name, body);
  return status == Status::Success        ? BlasStatus::Success
         : status == Status::InvalidValue ? BlasStatus::InvalidValue
         : status == Status::InvalidHandle || status == Status::InvalidContext
             ? BlasStatus::NotInitialized
             : BlasStatus::ExecutionFailed;
}

static void submit(Handle *handle, Product product, const void *alpha,
                   const void *beta) {
  auto [context, stream, workspace] = Handles<Handle>::get(handle);
  if (&context != &currentContext())
    fault(Status::InvalidContext, "the handle belongs to another context");
  product.check();
  product.device = context.device;
  DataType scalar = product.compute == Compute64 ? F64 : F32;
  product.alpha = readElement(scalar, alpha, 0);
  product.beta = readElement(scalar, beta, 0);
  ++driver().counters["products"];
  streamOf(stream).enqueue([product, workspace] {
    if (workspace)
      *access(product.device, workspace, 1) = poison;
    product.run();
  });
}

extern "C" {

BlasStatus cublasCreate_v2(Handle **handle) {
  return enterBlas(__func__, [&] {
    forbidCapture("creating a handle");
    ++driver().counters["handles"];
    *handle = Handles<Handle>::add(new Handle{currentContext()});
  });
}

BlasStatus cublasDestroy_v2(Handle *handle) {
  return enterBlas(__func__, [&] {
    forbidCapture("destroying a handle", /*isMerelyUnsafe=*/false);
    Handles<Handle>::destroy(handle);
  });
}

BlasStatus cublasSetStream_v2(Handle *handle, void *stream) {
  return enterBlas(__func__, [&] {
    Handles<Handle>::get(handle).stream = stream;
    handle->workspace = 0;
  });
}

BlasStatus cublasSetWorkspace_v2(Handle *handle, uint64_t workspace,
                                 size_t bytes) {
  return enterBlas(__func__, [&] {
    if (workspace % 256)
      fault(Status::InvalidValue, "the workspace is misaligned");
    access(Handles<Handle>::get(handle).context.device, workspace, bytes);
    handle->workspace = workspace;
  });
}

const char *cublasGetStatusString(BlasStatus status) {
  return status == BlasStatus::Success ? "success"
                                       : "the stand-in for cuBLAS failed";
}

BlasStatus cublasGemmStridedBatchedEx(
    Handle *handle, Operation opA, Operation opB, int m, int n, int k,
    const void *alpha, uint64_t a, DataType typeA, int lda, int64_t strideA,
    uint64_t b, DataType typeB, int ldb, int64_t strideB, const void *beta,
    uint64_t c, DataType typeC, int ldc, int64_t strideC, int batches,
    ComputeType compute, int algorithm) {
  Product product{{'A', a, typeA, opA, m, k, lda, strideA},
                  {'B', b, typeB, opB, k, n, ldb, strideB},
                  {'C', c, typeC, Plain, m, n, ldc, strideC},
                  batches,
                  compute};
  return enterBlas("a matrix product",
                   [&] { submit(handle, product, alpha, beta); });
}

BlasStatus cublasGemmEx(Handle *handle, Operation opA, Operation opB, int m,
                        int n, int k, const void *alpha, uint64_t a,
                        DataType typeA, int lda, uint64_t b, DataType typeB,
                        int ldb, const void *beta, uint64_t c, DataType typeC,
                        int ldc, ComputeType compute, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, opA, opB, m, n, k, alpha, a, typeA,
                                    lda, 0, b, typeB, ldb, 0, beta, c, typeC,
                                    ldc, 0, 1, compute, algorithm);
}

} // extern "C"

//===- CudaApi.cpp - The runtime's declarations against NVIDIA's headers --===//

#include "Runtime/Cuda/Structs.h"

#include <doctest/doctest.h>

#if __has_include(<cublas_v2.h>)
#include <cuComplex.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// As C, because for C++ it overloads the products.
#pragma GCC diagnostic ignored "-Wbuiltin-macro-redefined"
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <cublas_v2.h>
#pragma pop_macro("__cplusplus")

#include <string_view>

/// Whether each parameter travels in the same register, with the same width.
template <typename... Ours, typename Status, typename... Theirs>
static constexpr bool passAlike(int (*)(Ours...), Status (*)(Theirs...)) {
  return sizeof(Status) == sizeof(int) &&
         ((sizeof(Ours) == sizeof(Theirs) && std::is_scalar_v<Theirs> &&
           !std::is_floating_point_v<Theirs>) &&
          ...);
}

#define QUOTED(text) #text
#define SYMBOL_OF(name) std::string_view(QUOTED(name))

TEST_CASE("the runtime declares the driver and cuBLAS as NVIDIA does") {
  // NVIDIA's macros turn a name into that of its current version.
#define DRIVER_FUNCTION(name, suffix, ...)                                     \
  CHECK(SYMBOL_OF(name) == #name suffix);                                      \
  CHECK(passAlike(static_cast<int (*)(__VA_ARGS__)>(nullptr),                  \
                  decltype(&name){}));
#define RECENT_FUNCTION DRIVER_FUNCTION
#define BLAS_FUNCTION DRIVER_FUNCTION
#define CONSTANT(name, value, original) CHECK(original == value);
#include "Runtime/Cuda/Api.def"
}

TEST_CASE("the runtime lays out the driver's structs as NVIDIA does") {
  using namespace thunderc::runtime::cuda;
#define SAME_PLACE(Ours, field, Theirs, original)                              \
  CHECK(sizeof(Ours) == sizeof(Theirs));                                       \
  CHECK(offsetof(Ours, field) == offsetof(Theirs, original))
  SAME_PLACE(LaunchAttribute, value, CUlaunchAttribute, value);
  SAME_PLACE(LaunchConfig, block, CUlaunchConfig, blockDimX);
  SAME_PLACE(LaunchConfig, sharedBytes, CUlaunchConfig, sharedMemBytes);
  SAME_PLACE(LaunchConfig, stream, CUlaunchConfig, hStream);
  SAME_PLACE(LaunchConfig, attributes, CUlaunchConfig, attrs);
  SAME_PLACE(LaunchConfig, numAttributes, CUlaunchConfig, numAttrs);
  SAME_PLACE(KernelNode, grid, CUDA_KERNEL_NODE_PARAMS, gridDimX);
  SAME_PLACE(KernelNode, sharedBytes, CUDA_KERNEL_NODE_PARAMS, sharedMemBytes);
  SAME_PLACE(KernelNode, parameters, CUDA_KERNEL_NODE_PARAMS, kernelParams);
  SAME_PLACE(GraphEdge, fromPort, CUgraphEdgeData, from_port);
  SAME_PLACE(GraphEdge, type, CUgraphEdgeData, type);
}
#else
TEST_CASE("the runtime declares the driver and cuBLAS as NVIDIA does" *
          doctest::skip()) {}
#endif

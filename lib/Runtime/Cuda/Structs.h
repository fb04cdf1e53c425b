//===- Structs.h - What the driver takes by address -------------*- C++ -*-===//
//
// A test compares each layout with NVIDIA's headers.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_CUDA_STRUCTS_H
#define THUNDERC_RUNTIME_CUDA_STRUCTS_H

namespace thunderc::runtime::cuda {

/// CUlaunchAttribute
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

/// CUlaunchConfig
struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

/// CUDA_KERNEL_NODE_PARAMS
struct KernelNode {
  void *function;
  unsigned grid[3], block[3], sharedBytes;
  const void **parameters;
  void *unused[3];
};

/// CUgraphEdgeData
struct GraphEdge {
  unsigned char fromPort, toPort, type, unused[5];
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_STRUCTS_H

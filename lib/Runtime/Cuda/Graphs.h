//===- Graphs.h - Lists of commands, replayed as CUDA graphs ----*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_GRAPHS_H
#define THUNDERC_RUNTIME_CUDA_GRAPHS_H

#include "Commands.h"

namespace thunderc::runtime::cuda {

/// The graphs of one library on one GPU.
///
/// A list that comes again and again has a graph of its own. One that is new
/// but for its kernels' parameters and grids, as when a size grows, updates a
/// graph with its outline, or gets one if an earlier list had that outline. Any
/// other is launched directly, and remembered.
class Graphs {
public:
  /// Reads THUNDERC_CUDA_GRAPHS.
  void configure();
  static bool suits(const Commands &list) { return list.count >= minCommands; }
  /// Puts the list on the call's stream, or fails the call. Returns false if it
  /// leaves the list to the caller.
  bool replay(Call &call, Gpu &gpu, const Commands &list);
  void clear();

private:
  struct Graph {
    int build(const Commands &list);
    int capture(Gpu &gpu, void *stream, const Commands &list);
    bool update(const Commands &list);
    void destroy();

    /// What `executable` does now.
    Commands commands;
    /// Each has its own graphs, since the launches of one never overlap.
    void *stream;
    void *source, *executable;
    /// Those of `source`, for each command that is a kernel.
    void **nodes;
    uint64_t lastUse;
  };

  /// What is remembered of a list that had no graph of its own.
  struct Miss {
    uint64_t hash, outline;
  };

  Graph *find(Call &call, Gpu &gpu, const Commands &list);
  int create(Graph &graph, Gpu &gpu, const Commands &list);

  static constexpr size_t minCommands = 3, maxGraphs = 16;
  /// Another thread can spoil a capture, so one failure proves little.
  static constexpr int maxFailures = 3;

  Mutex mutex;
  Graph graphs[maxGraphs] = {};
  /// No more than there are graphs: a cycle that is noticed then fits.
  Miss misses[maxGraphs] = {};
  uint64_t numUses = 0, numMisses = 0;
  void *captureStream = nullptr;
  int failuresLeft = 0;
  bool isRequired = false;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_GRAPHS_H

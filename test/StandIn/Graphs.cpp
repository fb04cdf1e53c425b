//===- Graphs.cpp - Entry points for graphs -------------------------------===//
//
// Only chains are taken: each node has to depend on the one added before it.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "Memory.h"

#include <algorithm>
#include <utility>

using namespace standin;

namespace {
struct Executable {
  Context &context;
  /// Keeps the memory that the graph allocates.
  std::shared_ptr<Graph> source;
  std::vector<Work> work;
};

/// CUDA_KERNEL_NODE_PARAMS.
struct KernelNode {
  Work prepare(bool startsEarly) const {
    if (extra || kernel || context)
      fault(Status::InvalidValue, "the stand-in takes only `func` and "
                                  "`kernelParams` for a kernel's node");
    return prepareLaunch(function, grid, block, sharedBytes, values,
                         startsEarly);
  }

  LoadedFunction *function;
  Dim3 grid, block;
  unsigned sharedBytes;
  void **values, **extra, *kernel, *context;
};

/// CUgraphEdgeData, as one number.
enum class Edge : uint64_t { Full = 0, Programmatic = 0x010001 };
} // namespace

Graph::~Graph() {
  for (uint64_t address : allocations)
    deallocate(address);
}

static size_t indexOf(const Graph &graph, const Node *node) {
  auto found = std::ranges::find(graph.nodes, node,
                                 [](const Node &each) { return &each; });
  if (found == graph.nodes.end() || graph.isDestroyed)
    fault(Status::InvalidValue, "not a node of this graph");
  return found - graph.nodes.begin();
}

extern "C" {

Status cuGraphCreate(GraphHandle **graph, unsigned flags) {
  return enter(__func__, [&] {
    *graph =
        Handles<GraphHandle>::add(new GraphHandle(std::make_shared<Graph>()));
  });
}

Status cuGraphAddKernelNode_v2(Node **node, GraphHandle *graph,
                               Node *const *dependencies, size_t count,
                               const KernelNode *kernel) {
  return enter(__func__, [&] {
    if (count)
      fault(Status::InvalidValue, "the stand-in takes edges only afterwards");
    *node = &Handles<GraphHandle>::get(graph)->nodes.emplace_back(Node{
        .work = kernel->prepare(false),
        .earlyWork = driver().capability >= 90 ? kernel->prepare(true) : Work(),
        .kind = Node::Kind::Kernel,
        .followsLast = false});
  });
}

Status cuGraphAddDependencies_v2(GraphHandle *handle, Node *const *from,
                                 Node *const *to, const Edge *edges,
                                 size_t count) {
  return enter(__func__, [&] {
    const Graph &graph = *Handles<GraphHandle>::get(handle);
    for (size_t k = 0; k < count; ++k) {
      Node &node = *to[k];
      if (indexOf(graph, from[k]) + 1 != indexOf(graph, &node) ||
          std::exchange(node.followsLast, true))
        fault(Status::InvalidValue, "an edge is repeated, or leaves the chain");
      if (!edges || edges[k] == Edge::Full)
        continue;
      if (edges[k] != Edge::Programmatic || !node.earlyWork)
        fault(Status::InvalidValue, "this device has no such kind of edge");
      node.work = node.earlyWork;
      node.kind = Node::Kind::EarlyKernel;
    }
  });
}

Status cuGraphInstantiateWithFlags(Executable **executable, GraphHandle *handle,
                                   uint64_t flags) {
  return enter(__func__, [&] {
    const GraphHandle &graph = Handles<GraphHandle>::get(handle);
    std::vector<Work> work;
    for (const Node &node : graph->nodes) {
      if (!work.empty() && !node.followsLast)
        fault(Status::InvalidValue, "a node may run beside the one before it");
      work.push_back(node.work);
    }
    ++driver().counters["graphs"];
    *executable = Handles<Executable>::add(
        new Executable{currentContext(), graph, std::move(work)});
  });
}

Status cuGraphExecKernelNodeSetParams_v2(Executable *handle, Node *node,
                                         const KernelNode *kernel) {
  return enter(__func__, [&] {
    Executable &executable = Handles<Executable>::get(handle);
    size_t index = indexOf(*executable.source, node);
    if (node->kind == Node::Kind::Other)
      fault(Status::InvalidValue, "not the node of a kernel");
    executable.work[index] =
        kernel->prepare(node->kind == Node::Kind::EarlyKernel);
    ++driver().counters["updates"];
  });
}

Status cuGraphLaunch(Executable *handle, void *streamHandle) {
  return enter(__func__, [&] {
    const Executable &executable = Handles<Executable>::get(handle);
    Stream &stream = streamOf(streamHandle);
    if (stream.isCapturing()) {
      stream.capture->isInvalid = true;
      fault(Status::CaptureUnsupported, "launching a graph into a capture");
    }
    if (&executable.context != &stream.context)
      fault(Status::InvalidHandle, "the graph belongs to another context");
    ++driver().counters["replays"];
    for (const Work &work : executable.work)
      stream.enqueue([work, keptAlive = executable.source] { work(); });
  });
}

Status cuGraphDestroy(GraphHandle *graph) {
  return enter(__func__, [&] {
    Handles<GraphHandle>::get(graph)->isDestroyed = true;
    Handles<GraphHandle>::destroy(graph);
  });
}

Status cuGraphExecDestroy(Executable *executable) {
  return enter(__func__, [&] { Handles<Executable>::destroy(executable); });
}

} // extern "C"

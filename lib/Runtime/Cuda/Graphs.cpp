//===- Graphs.cpp - Lists of commands, replayed as CUDA graphs ------------===//

#include "Gpu.h"

#include <cstdlib>
#include <mutex>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

void Graphs::configure() {
  const char *setting = getenv("THUNDERC_CUDA_GRAPHS");
  bool isOff = setting && strcmp(setting, "off") == 0;
  isRequired = setting && strcmp(setting, "required") == 0;
  failuresLeft = isDriverRecent && !isOff ? maxFailures : 0;
}

/// Makes a chain of nodes, with no stream involved.
int Graphs::Graph::build(const Commands &list) {
  int status = cuGraphCreate(&source, 0);
  void **node = nodes;
  for (const Command *command = list.begin();
       command != list.end() && status == 0;
       command = command->next(), ++node) {
    Launch launch(*command);
    status = cuGraphAddKernelNode(node, source, nullptr, 0, &launch);
    GraphEdge edge = {};
    if (command->startsEarly)
      edge = {.fromPort = programmaticPort, .type = programmaticEdge};
    if (status == 0 && node != nodes)
      status = cuGraphAddDependencies(source, node - 1, node, &edge, 1);
  }
  return status;
}

/// The only way to learn what cuBLAS launches. It is kept for that, because no
/// other thread may wait for the whole GPU while a stream captures.
int Graphs::Graph::capture(Gpu &gpu, void *stream, const Commands &list) {
  int status = cuStreamBeginCapture(stream, relaxedCapture);
  if (status != 0)
    return status;
  void **node = nodes;
  for (const Command *command = list.begin();
       command != list.end() && status == 0;
       command = command->next(), ++node) {
    status = command->issue(gpu, stream);
    if (!command->kernel) {
      status = status == 0 ? 0 : captureInvalidated;
      continue;
    }
    // What the next node would depend on is the kernel's own.
    int state = notCapturing;
    void *const *last = nullptr;
    const void *edges = nullptr;
    size_t count = 0;
    if (status == 0)
      status = cuStreamGetCaptureInfo(stream, &state, nullptr, nullptr, &last,
                                      &edges, &count);
    *node = count == 1 ? *last : nullptr;
  }
  int ended = cuStreamEndCapture(stream, &source);
  return status != 0 ? status : ended;
}

/// After a failure the graph is neither the old list's nor the new one's.
bool Graphs::Graph::update(const Commands &list) {
  const Command *old = commands.begin();
  void **node = nodes;
  for (const Command *command = list.begin(); command != list.end();
       command = command->next(), old = old->next(), ++node) {
    if (*command == *old)
      continue;
    if (!command->kernel || command->kernel != old->kernel || !*node)
      return false;
    Launch launch(*command);
    if (cuGraphExecKernelNodeSetParams(executable, *node, &launch) != 0)
      return false;
  }
  memcpy(commands.data, list.data, list.bytes);
  commands.hash = list.hash;
  return true;
}

/// The driver lets launches that are under way finish.
void Graphs::Graph::destroy() {
  if (executable)
    cuGraphExecDestroy(executable);
  if (source)
    cuGraphDestroy(source);
  free(commands.data);
  *this = {};
}

int Graphs::create(Graph &graph, Gpu &gpu, const Commands &list) {
  graph.destroy();
  auto *memory =
      static_cast<char *>(allocate(list.bytes + list.count * sizeof(void *)));
  if (!memory)
    return outOfMemory;
  graph.commands = list;
  graph.commands.data =
      static_cast<char *>(memcpy(memory, list.data, list.bytes));
  graph.nodes = reinterpret_cast<void **>(memory + list.bytes);

  int status = 0;
  if (list.hasProduct && !captureStream)
    status = cuStreamCreate(&captureStream, nonBlockingStream);
  if (status == 0)
    status = list.hasProduct ? graph.capture(gpu, captureStream, list)
                             : graph.build(list);
  if (status == 0)
    status = cuGraphInstantiateWithFlags(&graph.executable, graph.source, 0);
  return status;
}

/// Returns a graph that does just what the list says, or null.
Graphs::Graph *Graphs::find(Call &call, Gpu &gpu, const Commands &list) {
  Graph *oldest = graphs, *similar = nullptr;
  for (Graph &graph : graphs) {
    if (graph.lastUse < oldest->lastUse)
      oldest = &graph;
    const Commands &own = graph.commands;
    if (own.outline != list.outline || own.bytes != list.bytes ||
        graph.stream != call.stream())
      continue;
    if (own.hash == list.hash && memcmp(own.data, list.data, list.bytes) == 0)
      return &graph;
    if (!similar || graph.lastUse < similar->lastUse)
      similar = &graph;
  }

  auto stream = reinterpret_cast<uintptr_t>(call.stream());
  Miss miss{list.hash + stream, list.outline + stream};
  bool isRepeated = false, isFamiliar = false;
  for (const Miss &earlier : misses) {
    isRepeated |= earlier.hash == miss.hash;
    isFamiliar |= earlier.outline == miss.outline;
  }
  misses[numMisses++ % maxGraphs] = miss;
  if (!similar && !isFamiliar)
    return nullptr;

  // A repeated list leaves the similar graph alone, unless that is due to go.
  Graph *chosen = similar && !isRepeated ? similar : oldest;
  if (chosen == similar) {
    if (chosen->update(list))
      return chosen;
    if (isRequired) {
      call.fail(THUNDERC_DEVICE_ERROR, "cannot update a CUDA graph");
      chosen->destroy();
      return nullptr;
    }
    --failuresLeft;
  }
  int status = create(*chosen, gpu, list);
  chosen->stream = call.stream();
  if (status == 0)
    return chosen;
  chosen->destroy();
  if (isRequired)
    check(call, status, "make a CUDA graph");
  else
    --failuresLeft;
  return nullptr;
}

bool Graphs::replay(Call &call, Gpu &gpu, const Commands &list) {
  // The driver does not guard a graph against other threads.
  std::lock_guard lock(mutex);
  Graph *graph = failuresLeft > 0 ? find(call, gpu, list) : nullptr;
  if (!graph)
    return false;
  graph->lastUse = ++numUses;
  check(call, cuGraphLaunch(graph->executable, call.stream()),
        "launch a CUDA graph");
  return true;
}

void Graphs::clear() {
  for (Graph &graph : graphs)
    graph.destroy();
  if (captureStream)
    cuStreamDestroy(captureStream);
}

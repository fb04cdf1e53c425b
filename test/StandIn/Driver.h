//===- Driver.h - Devices, contexts and streams -----------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_DRIVER_H
#define THUNDERC_STANDIN_DRIVER_H

#include "Error.h"
#include "Ptx/Module.h"

#include <deque>
#include <functional>
#include <memory>
#include <set>

namespace standin {

using Work = std::function<void()>;

struct Node {
  enum class Kind : uint8_t { Other, Kernel, EarlyKernel };

  Work work;
  /// What it does if it gets a programmatic edge.
  Work earlyWork;
  Kind kind = Kind::Other;
  bool followsLast = true;
};

struct Graph {
  ~Graph();

  std::deque<Node> nodes;
  std::vector<uint64_t> allocations;
  /// What cuStreamGetCaptureInfo points to.
  Node *last = nullptr;
  bool isCapturing = false, isRelaxed = false, isInvalid = false,
       isDestroyed = false;
};

using GraphHandle = std::shared_ptr<Graph>;

struct Context;

/// Work runs as late as it may: when something waits for it.
struct Stream : std::enable_shared_from_this<Stream> {
  /// Stands for all that a stream had been given at some moment.
  struct Mark {
    std::shared_ptr<Stream> stream;
    uint64_t position = 0;

    void reach() const;
  };

  Stream(Context &context, bool isBlocking)
      : context(context), isBlocking(isBlocking) {}

  void enqueue(Work work, Node::Kind kind = Node::Kind::Other);
  Mark mark() { return {shared_from_this(), done + pending.size()}; }
  void synchronize();
  bool isCapturing() const { return capture && capture->isCapturing; }

  Context &context;
  /// Whether it is ordered with the default stream.
  bool isBlocking;
  std::deque<Work> pending;
  uint64_t done = 0;
  std::shared_ptr<Graph> capture;
};

/// The primary context of a device, which is the only kind.
struct Context {
  explicit Context(int device);

  void synchronize();

  int device;
  unsigned references = 0;
  /// The default stream comes first.
  std::vector<std::shared_ptr<Stream>> streams;
  /// After a fault in deferred work, every call returns this.
  Status failure = Status::Success;
};

struct Driver {
  /// Reads the environment variables.
  Driver();

  unsigned capability;
  uint64_t memorySize;
  Order order;
  unsigned seed;
  std::deque<Context> contexts;
  std::map<std::string, int64_t, std::less<>> counters;
};

/// Faults before cuInit.
Driver &driver();
/// Faults if the thread has none.
Context &currentContext();
/// Faults unless the handle is null, or a stream of the current context.
Stream &streamOf(void *handle);
/// Faults during a capture, and spoils it. An action that is merely unsafe is
/// allowed if the capture or this thread is in relaxed mode.
void forbidCapture(const char *action, bool isMerelyUnsafe = true);

/// Runs the body of an entry point under the one lock, and reports a fault.
Status enter(const char *name, const Work &body);
/// Prints a fault, and has scripts/emulate-cuda fail.
void report(const char *source, const Error &error);

/// The live objects of one type that callers have handles for.
template <typename T>
class Handles {
public:
  static T *add(T *object) { return *live().insert(object).first; }
  static T &get(T *handle) {
    if (!live().contains(handle))
      fault(Status::InvalidHandle, "invalid handle");
    return *handle;
  }
  static void destroy(T *handle) {
    live().erase(&get(handle));
    delete handle;
  }

private:
  static std::set<T *> &live() {
    static auto &objects = *new std::set<T *>;
    return objects;
  }
};

} // namespace standin

#endif // THUNDERC_STANDIN_DRIVER_H

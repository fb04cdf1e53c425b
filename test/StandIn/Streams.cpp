//===- Streams.cpp - Streams, events and capture --------------------------===//

#include "Driver.h"
#include "Memory.h"

#include <ranges>

using namespace standin;

namespace {
struct Event {
  Context &context;
  Stream::Mark mark;
  /// The capture during which it was last recorded.
  std::shared_ptr<Graph> capture;
};
} // namespace

static constexpr int relaxedMode = 2;
static thread_local int threadMode;

void Stream::Mark::reach() const {
  while (stream && stream->done < position) {
    Work work = std::move(stream->pending.front());
    stream->pending.pop_front();
    ++stream->done;
    try {
      if (stream->context.failure == Status::Success)
        work();
    } catch (const Error &error) {
      report("a stream", error);
      stream->context.failure = error.status;
    }
  }
}

void Stream::enqueue(Work work, Node::Kind kind) {
  if (isCapturing()) {
    if (capture->isInvalid)
      refuse(Status::CaptureInvalidated);
    capture->last = &capture->nodes.emplace_back(
        Node{.work = std::move(work), .kind = kind});
    return;
  }
  Stream *defaultStream = context.streams[0].get();
  for (const auto &other : context.streams) {
    if (!isBlocking || !other->isBlocking ||
        (this == defaultStream) == (other.get() == defaultStream))
      continue;
    if (other->isCapturing()) {
      other->capture->isInvalid = true;
      fault(Status::CaptureImplicit,
            "use of the default stream while a blocking stream captures");
    }
    if (!other->pending.empty())
      pending.emplace_back([mark = other->mark()] { mark.reach(); });
  }
  pending.push_back(std::move(work));
}

static void reportFailure(const Context &context) {
  if (context.failure != Status::Success)
    refuse(context.failure);
}

void Stream::synchronize() {
  if (isCapturing())
    forbidCapture("synchronising", /*isMerelyUnsafe=*/false);
  ++driver().counters["synchronizations"];
  // This brings in what the stream is implicitly ordered after.
  enqueue([] {});
  mark().reach();
  reportFailure(context);
}

Context::Context(int device)
    : device(device), streams{std::make_shared<Stream>(*this, true)} {}

void Context::synchronize() {
  // The newest first, which is seldom what a caller with a missing wait needs.
  for (const auto &stream : std::views::reverse(streams))
    stream->mark().reach();
  reportFailure(*this);
}

Stream &standin::streamOf(void *handle) {
  Context &context = currentContext();
  constexpr uintptr_t legacy = 1;
  if (reinterpret_cast<uintptr_t>(handle) <= legacy)
    return *context.streams[0];
  for (const auto &stream : context.streams)
    if (stream.get() == handle)
      return *stream;
  fault(Status::InvalidHandle, "not a stream of the current context");
}

void standin::forbidCapture(const char *action, bool isMerelyUnsafe) {
  for (const auto &stream : currentContext().streams)
    if (stream->isCapturing() &&
        !(isMerelyUnsafe &&
          (threadMode == relaxedMode || stream->capture->isRelaxed))) {
      stream->capture->isInvalid = true;
      fault(Status::CaptureUnsupported, action, " during stream capture");
    }
}

static void waitDuringCapture(Stream &stream, const Event &event) {
  if (event.capture && event.capture->isCapturing && !stream.isCapturing())
    stream.capture = event.capture;
  if (!stream.isCapturing())
    fault(Status::InvalidValue,
          "waiting for an event of a capture that has ended");
  if (event.capture != stream.capture) {
    stream.capture->isInvalid = true;
    fault(Status::CaptureIsolation,
          "a capturing stream waits for work outside the capture");
  }
}

extern "C" {

Status cuStreamCreate(Stream **stream, unsigned flags) {
  return enter(__func__, [&] {
    constexpr unsigned nonBlocking = 1;
    Context &context = currentContext();
    *stream = context.streams
                  .emplace_back(
                      std::make_shared<Stream>(context, !(flags & nonBlocking)))
                  .get();
  });
}

Status cuStreamDestroy_v2(void *handle) {
  return enter(__func__, [&] {
    auto stream = streamOf(handle).shared_from_this();
    if (stream.get() != handle)
      fault(Status::InvalidHandle, "destroying the default stream");
    stream->mark().reach();
    std::erase(stream->context.streams, stream);
  });
}

Status cuStreamSynchronize(void *stream) {
  return enter(__func__, [&] { streamOf(stream).synchronize(); });
}

/// Each query lets one more piece of work run.
Status cuStreamQuery(void *handle) {
  return enter(__func__, [&] {
    Stream &stream = streamOf(handle);
    forbidCapture("querying", /*isMerelyUnsafe=*/!stream.isCapturing());
    if (!stream.pending.empty())
      Stream::Mark{stream.shared_from_this(), stream.done + 1}.reach();
    reportFailure(stream.context);
    if (!stream.pending.empty())
      refuse(Status::NotReady);
  });
}

Status cuEventCreate(Event **event, unsigned flags) {
  return enter(__func__, [&] {
    *event = Handles<Event>::add(new Event{.context = currentContext()});
  });
}

Status cuEventDestroy_v2(Event *event) {
  return enter(__func__, [&] { Handles<Event>::destroy(event); });
}

Status cuEventRecord(Event *handle, void *streamHandle) {
  return enter(__func__, [&] {
    Event &event = Handles<Event>::get(handle);
    Stream &stream = streamOf(streamHandle);
    if (&event.context != &stream.context)
      fault(Status::InvalidHandle, "the event belongs to another context");
    stream.enqueue([] {});
    event.mark = stream.mark();
    event.capture = stream.isCapturing() ? stream.capture : nullptr;
  });
}

Status cuStreamWaitEvent(void *streamHandle, Event *handle, unsigned flags) {
  return enter(__func__, [&] {
    const Event &event = Handles<Event>::get(handle);
    Stream &stream = streamOf(streamHandle);
    if (!event.mark.stream)
      return;
    if (event.capture || stream.isCapturing())
      waitDuringCapture(stream, event);
    else
      stream.enqueue([mark = event.mark] { mark.reach(); });
  });
}

Status cuThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, threadMode);
  return Status::Success;
}

/// The thread-local mode is treated as the global one.
Status cuStreamBeginCapture_v2(void *handle, int mode) {
  return enter(__func__, [&] {
    Stream &stream = streamOf(handle);
    if (&stream != handle || stream.isCapturing())
      fault(Status::CaptureUnsupported,
            "capturing the default stream, or one that captures already");
    stream.capture = std::make_shared<Graph>();
    stream.capture->isCapturing = true;
    stream.capture->isRelaxed = mode == relaxedMode;
  });
}

Status cuStreamIsCapturing(void *handle, int *status) {
  return enter(__func__, [&] {
    Stream &stream = streamOf(handle);
    *status = stream.isCapturing() ? 1 + stream.capture->isInvalid : 0;
  });
}

Status cuStreamGetCaptureInfo_v3(void *handle, int *status, uint64_t *id,
                                 GraphHandle **graph, Node ***last,
                                 const void **edges, size_t *count) {
  return enter(__func__, [&] {
    static constexpr uint64_t fullEdge = 0;
    Stream &stream = streamOf(handle);
    if (id || graph || !last || !edges || !count || !stream.isCapturing())
      fault(Status::InvalidValue, "the stand-in gives only the dependencies "
                                  "of a stream that is capturing");
    *status = 1 + stream.capture->isInvalid;
    *last = &stream.capture->last;
    *edges = &fullEdge;
    *count = stream.capture->last != nullptr;
  });
}

Status cuStreamEndCapture(void *handle, GraphHandle **graph) {
  return enter(__func__, [&] {
    *graph = nullptr;
    Stream &stream = streamOf(handle);
    if (!stream.isCapturing())
      fault(Status::IllegalState, "the stream is not capturing");
    GraphHandle captured = std::move(stream.capture);
    captured->isCapturing = false;
    if (captured->isInvalid)
      refuse(Status::CaptureInvalidated);
    *graph = Handles<GraphHandle>::add(new GraphHandle(captured));
  });
}

} // extern "C"

//===- Races.cpp - Finding races in shared memory -------------------------===//

#include "Ptx/Races.h"
#include "Error.h"

#include <algorithm>
#include <span>
#include <utility>

using namespace standin;
using Kind = RaceDetector::Kind;

static bool reads(Kind kind) {
  return kind == Kind::Read || kind >= Kind::ProductStart;
}

bool RaceDetector::isConcurrent(const Access &earlier, unsigned thread) const {
  return earlier.time >= blockBarrier && earlier.thread != thread &&
         (warpOf(earlier.thread) != warpOf(thread) ||
          earlier.time >= warpBarriers[warpOf(thread)]);
}

void RaceDetector::check(const Access &earlier, const Access &access) const {
  if (isConcurrent(earlier, access.thread) &&
      (earlier.kind != Atomic || access.kind != Atomic))
    fault(Status::LaunchFailed,
          "race in shared memory: no barrier since thread ", +earlier.thread,
          reads(earlier.kind) ? " read" : " wrote", " it at line ",
          +earlier.line);
}

void RaceDetector::record(History &history, const Access &access) const {
  const Access &write = history.write;
  if (write.time >= blockStart) {
    if (write.kind == CopyStart && access.kind != CopyEnd)
      fault(Status::LaunchFailed, "race in shared memory: thread ",
            +write.thread, " has not waited for its cp.async at line ",
            +write.line);
    check(write, access);
    if (access.kind == ProductStart &&
        write.time >= std::max(proxyFences[warpOf(write.thread)],
                               proxyFences[warpOf(access.thread)]))
      fault(Status::LaunchFailed,
            "race in shared memory: no fence.proxy.async since thread ",
            +write.thread, " wrote it at line ", +write.line);
  }
  if (!reads(access.kind)) {
    check(history.read, access);
    check(history.otherRead, access);
    history.write = access;
    return;
  }
  bool otherIsFarther =
      history.otherRead.time >= blockBarrier &&
      warpOf(history.otherRead.thread) != warpOf(access.thread);
  if (isConcurrent(history.read, access.thread) && !otherIsFarther)
    history.otherRead = history.read;
  history.read = access;
}

void RaceDetector::access(Kind kind, unsigned thread, unsigned line,
                          uint64_t offset, unsigned bytes) {
  if (unsigned room = chunkBytes - offset % chunkBytes; bytes > room) {
    access(kind, thread, line, offset + room, bytes - room);
    bytes = room;
  }
  Access access{now, line, static_cast<uint16_t>(thread), kind};
  Chunk &chunk = chunks[offset / chunkBytes];
  if (kind == ProductStart) {
    ++chunk.products;
    ++productsInFlight;
    chunk.productLine = line;
  } else if (kind == ProductEnd) {
    --chunk.products;
    --productsInFlight;
  } else if (kind != Read && chunk.products) {
    fault(Status::LaunchFailed, "race in shared memory: the wgmma at line ",
          +chunk.productLine, " may still be reading it");
  }

  if (chunk.ofBytes.empty()) {
    if (bytes == chunkBytes)
      return record(chunk.whole, access);
    chunk.ofBytes.assign(chunkBytes, chunk.whole);
  }
  for (History &history :
       std::span(chunk.ofBytes).subspan(offset % chunkBytes, bytes))
    record(history, access);
  // What races with an earlier access now also races with this one.
  if (bytes == chunkBytes && !reads(kind)) {
    chunk.whole = {.write = access};
    chunk.ofBytes.clear();
  }
}

void RaceDetector::startBlock() {
  blockStart = ++now;
  if (std::exchange(productsInFlight, 0))
    for (Chunk &chunk : chunks)
      chunk.products = 0;
}

//===- Races.cpp - Finding races in shared memory -------------------------===//

#include "Ptx/Races.h"
#include "Error.h"

#include <span>

using namespace standin;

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
          earlier.kind == Read ? " read" : " wrote", " it at line ",
          +earlier.line);
}

void RaceDetector::access(Kind kind, unsigned thread, unsigned line,
                          uint64_t offset, unsigned bytes) {
  Access access{now, line, static_cast<uint16_t>(thread), kind};
  for (History &history : std::span(histories).subspan(offset, bytes)) {
    check(history.write, access);
    if (kind != Read) {
      check(history.read, access);
      check(history.otherRead, access);
      history.write = access;
      continue;
    }
    bool otherIsFarther = history.otherRead.time >= blockBarrier &&
                          warpOf(history.otherRead.thread) != warpOf(thread);
    if (isConcurrent(history.read, thread) && !otherIsFarther)
      history.otherRead = history.read;
    history.read = access;
  }
}

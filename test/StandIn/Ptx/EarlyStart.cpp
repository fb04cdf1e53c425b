//===- EarlyStart.cpp - Races with the kernels ahead ----------------------===//

#include "Ptx/EarlyStart.h"
#include "Error.h"

using namespace standin;

EarlyStartDetector::Bytes &EarlyStartDetector::unfinished() {
  static auto &bytes = *new Bytes;
  return bytes;
}

void EarlyStartDetector::wait() {
  hasWaited = true;
  shieldsNext |= !hasLaunchedDependents;
}

void EarlyStartDetector::access(bool isWrite, uint64_t address,
                                unsigned bytes) {
  bool isEarly = startsEarly && !hasWaited;
  // Accesses are aligned, so each is within one page.
  uint64_t page = address / pageBytes, first = address % pageBytes;
  if (isWrite) {
    if (isEarly)
      fault(Status::LaunchFailed,
            "race with the kernel ahead: a write before griddepcontrol.wait");
    auto &bits = written[page];
    for (unsigned index = 0; index < bytes; ++index)
      bits[first + index] = true;
  } else if (isEarly && unfinished().contains(page)) {
    const auto &bits = unfinished()[page];
    for (unsigned index = 0; index < bytes; ++index)
      if (bits[first + index])
        fault(Status::LaunchFailed, "race with a kernel ahead: its result is "
                                    "read before griddepcontrol.wait");
  }
}

void EarlyStartDetector::finish() {
  if (shieldsNext)
    unfinished().clear();
  for (const auto &[page, bits] : written)
    unfinished()[page] |= bits;
}

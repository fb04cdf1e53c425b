//===- Progress.h - Showing long work on a terminal -------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_DIAGNOSTICS_PROGRESS_H
#define THUNDERC_DRIVER_DIAGNOSTICS_PROGRESS_H

#include <atomic>
#include <string>
#include <thread>

namespace thunderc {

/// While it lives, and after its first second, standard error has a line such
/// as "calibrating: 3 of 24, 7 s". Only a terminal gets it.
class Progress {
public:
  /// With no `steps`, it shows just the time.
  explicit Progress(std::string work, size_t steps = 0);

  /// Any thread may call it.
  void advance() { ++done; }

private:
  std::atomic<size_t> done = 0;
  std::jthread printer;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_DIAGNOSTICS_PROGRESS_H

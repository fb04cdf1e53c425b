//===- Profile.h - The time of each kernel ----------------------*- C++ -*-===//

#ifndef THUNDERC_RUN_PROFILE_H
#define THUNDERC_RUN_PROFILE_H

#include "thunderc/thunderc.h"

#include <chrono>
#include <map>
#include <string>
#include <vector>

namespace thunderc::run {

class Profile {
public:
  /// With `cores`, the table has the times that so many would take. Calls then
  /// have to run on one thread.
  explicit Profile(int cores = 0) : cores(cores) {}

  /// From now on, calls with the context report here.
  void attach(thunderc_context &context);
  /// These two go around each such call.
  void beginCall();
  void endCall();

  bool empty() const { return kernels.empty(); }
  /// A row for each kernel, the slowest first.
  std::string table() const;
  /// The first calls, in the Trace Event Format that Perfetto opens.
  std::string trace() const;

private:
  using Clock = std::chrono::steady_clock;
  struct Kernel {
    /// Its strings are the library's.
    thunderc_kernel_event event;
    double seconds, bytes, flops;
    int64_t runs;
  };
  struct Span {
    /// -1 for a whole call.
    int32_t number;
    Clock::time_point start, end;
    int64_t bytes, flops;
  };

  void observe(const thunderc_kernel_event &event);

  int cores;
  std::map<int32_t, Kernel> kernels;
  std::vector<Span> spans;
  Clock::time_point callStart, kernelStart;
  double callSeconds = 0;
  /// What the cores would take off that.
  double savedSeconds = 0;
  int64_t calls = 0;
  bool isTracing = true;
};

} // namespace thunderc::run

#endif // THUNDERC_RUN_PROFILE_H

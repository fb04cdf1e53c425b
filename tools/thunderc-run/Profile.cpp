//===- Profile.cpp - The time of each kernel ------------------------------===//

#include "Profile.h"
#include "thunderc/Loader/Printable.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace thunderc;
using namespace thunderc::run;
using runtime::Text;

/// A trace takes no further call after the first figure, and no further kernel
/// after the second.
static constexpr size_t enoughSpans = 10'000, maxSpans = 1'000'000;

static double secondsIn(std::chrono::duration<double> time) {
  return time.count();
}

/// Starting a kernel on two threads and waiting for them takes 0.7 us. That is
/// taken to come again with each doubling.
static constexpr double barrierSeconds = 0.7e-6;

/// Tasks are taken to be equal, and memory to keep up.
static double simulate(double seconds, int64_t tasks, int cores) {
  if (tasks == 1 || cores == 1)
    return seconds;
  auto count = static_cast<double>(tasks);
  return seconds * std::ceil(count / cores) / count +
         barrierSeconds * std::log2(cores);
}

void Profile::attach(thunderc_context &context) {
  spans.reserve(2 * enoughSpans);
  context.observer = this;
  context.observe = [](void *self, const thunderc_kernel_event *event) {
    static_cast<Profile *>(self)->observe(*event);
  };
}

void Profile::beginCall() {
  isTracing = spans.size() < enoughSpans;
  callStart = Clock::now();
}

void Profile::endCall() {
  Clock::time_point now = Clock::now();
  callSeconds += secondsIn(now - callStart);
  ++calls;
  if (isTracing)
    spans.push_back({.number = -1, .start = callStart, .end = now});
}

void Profile::observe(const thunderc_kernel_event &event) {
  Clock::time_point now = Clock::now();
  if (!event.has_ended) {
    kernelStart = now;
    return;
  }
  Kernel &kernel = kernels[event.number];
  std::memcpy(&kernel.event, &event, std::min(event.size, sizeof(event)));
  double measured = secondsIn(now - kernelStart);
  // A library from release 0.2 does not tell its tasks.
  int64_t tasks = event.size >= sizeof(event) ? event.tasks : 1;
  double seconds = cores == 0 ? measured : simulate(measured, tasks, cores);
  kernel.seconds += seconds;
  savedSeconds += measured - seconds;
  kernel.bytes += static_cast<double>(event.bytes);
  kernel.flops += static_cast<double>(event.flops);
  ++kernel.runs;
  if (isTracing && spans.size() < maxSpans)
    spans.push_back({event.number, kernelStart, now, event.bytes, event.flops});
}

std::string Profile::table() const {
  std::vector<Kernel> rows;
  rows.reserve(kernels.size());
  for (const auto &[number, kernel] : kernels)
    rows.push_back(kernel);
  std::ranges::sort(rows, std::greater(), &Kernel::seconds);

  auto count = static_cast<double>(calls);
  double total = callSeconds - savedSeconds;
  std::string text = "   us/call  share      GB/s   GFLOP/s   runs  kernel\n";
  auto time = [&](double seconds) {
    return Text().append("%10.2f %5.1f%%", seconds / count * 1e6,
                         seconds / total * 100);
  };
  double rest = total;
  for (const Kernel &row : rows) {
    double nanoseconds = std::max(row.seconds * 1e9, 1.0);
    text += time(row.seconds)
                .append(" %9.2f %9.2f %6g  %d: ", row.bytes / nanoseconds,
                        row.flops / nanoseconds,
                        static_cast<double>(row.runs) / count, row.event.number)
                .get() +
            printable(row.event.name) + "\n" + std::string(19, ' ') +
            printable(row.event.place) + ": " + printable(row.event.source) +
            "\n";
    rest -= row.seconds;
  }
  text += time(rest).append("%29s%s\n", "", "outside the kernels").get();
  text +=
      time(total).append("%29s%s %.0f calls\n", "", "the mean of", count).get();
  if (cores != 0)
    text +=
        Text()
            .append("simulated for %d cores: %.1f times as fast as on one\n",
                    cores, callSeconds / total)
            .get();
  return text;
}

static std::string quoted(const std::string &text) {
  std::string result = "\"";
  for (char c : printable(text)) {
    if (c == '"' || c == '\\' || c == '\t')
      result += '\\';
    result += c == '\t' ? 't' : c;
  }
  return result + '"';
}

std::string Profile::trace() const {
  Clock::time_point origin = Clock::time_point::max();
  for (const Span &span : spans)
    origin = std::min(origin, span.start);
  std::string text = R"({"displayTimeUnit": "ns", "traceEvents": [)";
  for (const Span &span : spans) {
    text += Text()
                .append(R"(%s{"ph": "X", "pid": 1, "tid": 1, "ts": %.3f, )"
                        R"("dur": %.3f, "name": )",
                        &span == spans.data() ? "\n" : ",\n",
                        secondsIn(span.start - origin) * 1e6,
                        secondsIn(span.end - span.start) * 1e6)
                .get();
    if (span.number < 0) {
      text += R"("call"})";
      continue;
    }
    const thunderc_kernel_event &event = kernels.at(span.number).event;
    text += quoted(event.name) + R"(, "args": {"kernel": )" +
            std::to_string(span.number) + R"(, "place": )" +
            quoted(event.place) + R"(, "source": )" + quoted(event.source) +
            R"(, "bytes": )" + std::to_string(span.bytes) + R"(, "flops": )" +
            std::to_string(span.flops) + "}}";
  }
  return text + "\n]}\n";
}

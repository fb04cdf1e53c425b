//===- Quota.cpp - A container's share of the CPUs ------------------------===//

#include "Quota.h"
#include "ThreadLimit.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

using namespace thunderc::runtime;

namespace {
/// The start of a file; empty if it cannot be read.
struct File {
  File(const char *folder, const char *name) {
    snprintf(text, sizeof(text), "%s/%s", folder, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof(text) - 1);
    text[std::max<ssize_t>(length, 0)] = '\0';
    if (file >= 0)
      close(file);
  }

  char text[4096];
};
} // namespace

/// 0 for `max` and for `-1`, which both stand for no limit.
static uint64_t numberAt(const char *text) {
  uint64_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text)
    number = number * 10 + (*text - '0');
  return number;
}

static int quotaOf(const char *folder, bool isUnified) {
  File first(folder, isUnified ? "cpu.max" : "cpu.cfs_quota_us");
  uint64_t quota = numberAt(first.text);
  if (quota == 0)
    return maxThreads;
  uint64_t period = isUnified
                        ? numberAt(first.text + strcspn(first.text, " ") + 1)
                        : numberAt(File(folder, "cpu.cfs_period_us").text);
  return static_cast<int>(std::min<uint64_t>(
      (quota - 1) / std::max<uint64_t>(period, 1) + 1, maxThreads));
}

int thunderc::runtime::readCpuQuota(const char *root) {
  int least = maxThreads;
  File groups(root, "proc/self/cgroup");
  char *rest = nullptr;
  // A line is `0::/path`, or in version 1, `3:cpu,cpuacct:/path`.
  for (char *line = strtok_r(groups.text, "\n", &rest); line;
       line = strtok_r(nullptr, "\n", &rest)) {
    const char *path = strchr(line, '/');
    bool isUnified = strncmp(line, "0::", 3) == 0;
    if (!path || !(isUnified || strstr(line, ":cpu,") || strstr(line, "cpu:/")))
      continue;
    // Any group above may set a limit, and a container sees only the top one.
    char folder[1024];
    size_t top = snprintf(folder, sizeof(folder), "%s/sys/fs/cgroup%s%s", root,
                          isUnified ? "" : "/cpu", path) -
                 strlen(path);
    for (char *end = folder + strlen(folder); end && end >= folder + top;
         end = strrchr(folder, '/')) {
      *end = '\0';
      least = std::min(least, quotaOf(folder, isUnified));
    }
  }
  return least;
}

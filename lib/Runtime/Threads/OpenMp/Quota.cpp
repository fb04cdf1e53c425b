//===- Quota.cpp - A container's share of the CPUs ------------------------===//

#include "Quota.h"
#include "SystemFile.h"
#include "ThreadLimit.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>

using namespace thunderc::runtime;

static int quotaOf(const char *folder, bool isUnified) {
  SystemFile first(folder, isUnified ? "cpu.max" : "cpu.cfs_quota_us");
  uint64_t quota = numberAt(first.text);
  // `max` and `-1` both stand for no limit.
  if (quota == 0)
    return maxThreads;
  uint64_t period =
      isUnified ? numberAt(first.text + strcspn(first.text, " ") + 1)
                : numberAt(SystemFile(folder, "cpu.cfs_period_us").text);
  return static_cast<int>(std::min<uint64_t>(
      (quota - 1) / std::max<uint64_t>(period, 1) + 1, maxThreads));
}

int thunderc::runtime::readCpuQuota(const char *root) {
  int least = maxThreads;
  SystemFile groups(root, "proc/self/cgroup");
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

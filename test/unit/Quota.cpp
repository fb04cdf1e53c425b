//===- Quota.cpp - Tests of reading a container's CPU quota ---------------===//

// No library of thunderc's own has it.
#include "Runtime/Threads/OpenMp/Quota.cpp" // NOLINT(bugprone-suspicious-include)

#include <doctest/doctest.h>
#include <filesystem>
#include <fstream>
#include <map>

namespace fs = std::filesystem;

/// The quota on a system that has just these files.
static int quotaWith(const std::map<std::string, std::string> &files) {
  std::string root = fs::temp_directory_path() / "thunderc-XXXXXX";
  REQUIRE(mkdtemp(root.data()));
  for (const auto &[name, text] : files) {
    fs::create_directories((fs::path(root) / name).parent_path());
    std::ofstream(fs::path(root) / name) << text;
  }
  int quota = readCpuQuota(root.c_str());
  fs::remove_all(root);
  return quota;
}

TEST_CASE("the least quota on the way to the root counts, rounded up") {
  CHECK(quotaWith({}) == maxThreads);
  CHECK(quotaWith({{"proc/self/cgroup", "0::/\n"},
                   {"sys/fs/cgroup/cpu.max", "max 100000\n"}}) == maxThreads);
  CHECK(quotaWith({{"proc/self/cgroup", "0::/\n"},
                   {"sys/fs/cgroup/cpu.max", "200000 100000\n"}}) == 2);
  CHECK(quotaWith({{"proc/self/cgroup", "0::/pod/task\n"},
                   {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                   {"sys/fs/cgroup/pod/task/cpu.max", "800000 100000\n"}}) ==
        3);
}

TEST_CASE("version 1 of control groups has a quota too") {
  for (auto [quota, cores] : {std::pair("50000\n", 1), {"-1\n", maxThreads}})
    CHECK(quotaWith(
              {{"proc/self/cgroup", "4:cpuset:/\n3:cpu,cpuacct:/docker/a\n"},
               {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota},
               {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == cores);
}

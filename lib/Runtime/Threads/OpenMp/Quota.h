//===- Quota.h - A container's share of the CPUs ----------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_OPENMP_QUOTA_H
#define THUNDERC_RUNTIME_THREADS_OPENMP_QUOTA_H

namespace thunderc::runtime {

/// How many cores the process's control groups let it keep busy, rounded up;
/// `maxThreads` if they set no limit. `root` goes before /proc and /sys.
int readCpuQuota(const char *root);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_OPENMP_QUOTA_H

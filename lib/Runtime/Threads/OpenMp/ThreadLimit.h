//===- ThreadLimit.h - How many threads the system will give ----*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_OPENMP_THREADLIMIT_H
#define THUNDERC_RUNTIME_THREADS_OPENMP_THREADLIMIT_H

namespace thunderc::runtime {

constexpr int maxThreads = 1024;

/// How large a team, up to `wanted`, the calling thread can safely ask libgomp
/// for, which ends the process if it cannot start a thread.
int affordableThreads(int wanted);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_OPENMP_THREADLIMIT_H

//===- Pool.h - Where threads come from -------------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_POOL_H
#define THUNDERC_RUNTIME_THREADS_POOL_H

namespace thunderc::runtime::pool {

/// How many threads, itself included, the calling thread can safely have. That
/// is at most `wanted`, or with 0, the machine's default.
int available(int wanted);
/// Has the others of at most `threads` threads run `body`, while the caller
/// goes on. Returns how many there are, with the caller.
int fork(void (*body)(void *), void *data, int threads);
/// Which of those this is. The caller of `fork` is 0.
int threadNumber();
/// Waits until all have returned from the body.
void join();

} // namespace thunderc::runtime::pool

#endif // THUNDERC_RUNTIME_THREADS_POOL_H

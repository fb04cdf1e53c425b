//===- PthreadPool.cpp - Threads that ThreadSanitizer can follow ----------===//
//
// It takes the place of Threads/OpenMp, because libgomp is not instrumented.
// Like OpenMP, it orders memory only where a region starts and ends.
//
//===----------------------------------------------------------------------===//

#include "Threads/Pool.h"

#include <thread>
#include <vector>

using namespace thunderc::runtime;

static thread_local int ownNumber;
/// A pointer, since a thread-local with a destructor prevents unloading.
static thread_local std::vector<std::jthread> *workers;

int pool::available(int wanted) { return wanted; }

int pool::fork(void (*body)(void *), void *data, int threads) {
  workers = new std::vector<std::jthread>;
  for (int number = 1; number < threads; ++number)
    workers->emplace_back([=] {
      ownNumber = number;
      body(data);
    });
  return threads;
}

int pool::threadNumber() { return ownNumber; }

void pool::join() { delete workers; }

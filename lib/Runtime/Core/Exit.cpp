//===- Exit.cpp - Telling an exit from an unloading -----------------------===//

#include "Core/Exit.h"

#include <atomic>
#include <cxxabi.h>

static std::atomic<bool> isWatching;
static bool isExiting;

void thunderc::runtime::watchForExit() {
  if (!isWatching && !isWatching.exchange(true))
    __cxxabiv1::__cxa_atexit([](void *) { isExiting = true; }, nullptr,
                             &isExiting);
}

bool thunderc::runtime::isProcessExiting() { return isExiting; }

/// After all other destructors. The handler's code is about to be unmapped.
[[gnu::destructor(101)]] static void withdrawHandler() {
  if (isWatching)
    __cxxabiv1::__cxa_finalize(&isExiting);
}

//===- HugePages.h - Fewer page faults for large blocks ---------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_HUGEPAGES_H
#define THUNDERC_RUNTIME_HUGEPAGES_H

#include <cstddef>
#include <sys/mman.h>

namespace thunderc::runtime {

constexpr size_t hugePage = 2 << 20;

/// malloc gives a large block fresh pages, and faulting them in 4 KB at a time
/// takes several times as long as the kernel that fills them.
inline void adviseHugePages(void *memory, size_t bytes) {
  constexpr size_t minBytes = 4 * hugePage;
  if (bytes < minBytes)
    return;
  char *begin = __builtin_align_up(static_cast<char *>(memory), hugePage);
  char *end =
      __builtin_align_down(static_cast<char *>(memory) + bytes, hugePage);
  madvise(begin, end - begin, MADV_HUGEPAGE);
}

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_HUGEPAGES_H

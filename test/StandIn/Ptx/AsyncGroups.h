//===- AsyncGroups.h - Operations that are waited for in groups -*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_ASYNCGROUPS_H
#define THUNDERC_STANDIN_PTX_ASYNCGROUPS_H

#include <array>
#include <cstdint>
#include <vector>

namespace standin {

/// What is in flight between its issue and a wait_group, oldest first.
template <typename Operation>
class AsyncGroups {
public:
  void add(Operation operation) { entries.push_back({committed, operation}); }
  Operation &last() { return entries.back().operation; }
  void commit() { ++committed; }
  void clear() { entries.clear(); }

  /// Finishes all committed groups but the last `pending`.
  template <typename Finish>
  void wait(uint64_t pending, Finish finish) {
    auto entry = entries.begin();
    for (; entry != entries.end() && entry->group + pending < committed;
         ++entry)
      finish(entry->operation);
    entries.erase(entries.begin(), entry);
  }

private:
  struct Entry {
    uint64_t group;
    Operation operation;
  };

  std::vector<Entry> entries;
  uint64_t committed = 0;
};

/// A cp.async of one thread. The offset is into the block's shared memory.
struct AsyncCopy {
  unsigned offset, bytes, line;
  std::array<uint8_t, 16> data{};
};

/// 16 bytes that a wgmma reads.
struct AsyncRead {
  unsigned offset, line;
};

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_ASYNCGROUPS_H

//===- Memory.h - Memory that is kept between calls -------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CORE_MEMORY_H
#define THUNDERC_RUNTIME_CORE_MEMORY_H

#include <cstddef>
#include <cstdint>

namespace thunderc::runtime {

/// Aligned to THUNDERC_ALIGNMENT; null if there is not enough. Pass to `free`.
void *allocate(size_t bytes);

/// Memory on loan from a pool that all threads share, so that a warm call
/// allocates nothing.
class Scratch {
public:
  struct Block;

  /// Each use has its own pool, so that a block is likely to have the right
  /// size.
  enum Use : uint8_t {
    Tables,
    Sizes,
    Staging,
    Workspace,
    Threads,
    Reservations,
    Sorts,
    NumUses
  };

  explicit Scratch(Use use) : use(use) {}
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() {
    if (block)
      giveBack();
  }

  /// Makes `data` at least this large, with unspecified contents. Returns false
  /// if there is not enough memory.
  [[nodiscard]] bool borrow(size_t bytes);
  char *data() const;

  /// A block of the Reservations pool that is given back by hand. `data` is
  /// null if there is not enough memory, and `bytes` may be more than was asked
  /// for.
  struct Loan {
    void *data;
    size_t bytes;
    void *block;
  };
  static Loan lend(size_t bytes);
  static void giveBack(const Loan &loan);

  const Use use;

private:
  void giveBack();

  Block *block = nullptr;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CORE_MEMORY_H

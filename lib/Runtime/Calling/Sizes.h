//===- Sizes.h - Symbolic sizes in one call ---------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_SIZES_H
#define THUNDERC_RUNTIME_CALLING_SIZES_H

#include "Calling/Frame.h"

namespace thunderc::runtime {

/// Only for an entry that has `sizes`.
class Sizes {
public:
  explicit Sizes(Frame &frame) : frame(frame), program(frame.entry.sizes) {}

  /// Takes the symbols from the bound arguments, checks them, and lays out all
  /// slots but the results that are sized by data.
  thunderc_status bind();
  /// Computes `signature.sizes` from the symbols at their start.
  thunderc_status evaluate(int64_t *sizes);
  /// Memory for a reservation in the given block, which loses what it held.
  /// Null after a failure.
  void *reserve(size_t block, size_t reservation);
  /// The program has left these in blocks, from which they are copied.
  thunderc_status bindResultsSizedByData();
  /// Leaves the blocks for the next call.
  void returnBlocks();
  /// Frees the results that a successful call has replaced.
  void finish();

  int64_t *symbols = nullptr;

private:
  thunderc_status allocateTables();
  thunderc_status computeFormulas(bool bindSymbols);
  /// One of them alone, once the symbols are bound.
  int64_t compute(int64_t step, bool &overflow) const;
  thunderc_status meet(std::span<const Requirement> requirements);
  thunderc_status layOut(size_t slot);

  Frame &frame;
  const SizeProgram *program;
  /// Holds all the arrays.
  Scratch tables{Scratch::Sizes};
  Slot *ownSlots = nullptr;
  int64_t *formulaValues = nullptr, *layoutValues = nullptr;
  Scratch::Loan *blocks = nullptr;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_SIZES_H

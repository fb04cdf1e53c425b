//===- Sizes.h - Symbolic sizes in one call ---------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_SIZES_H
#define THUNDERC_RUNTIME_CALLING_SIZES_H

#include "Calling/Frame.h"

namespace thunderc::runtime {

/// Runs an entry's SizeProgram for one call. A buffer whose size depends on
/// data is not in the workspace: generated code *reserves* a block of memory
/// for it once it knows the size.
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
  /// After the program: lays out and binds the remaining results. Their
  /// elements are still in blocks.
  thunderc_status bindResultsSizedByData();
  /// Puts the blocks back in their pool, for the next call.
  void returnBlocks();
  /// Frees the results that the call has replaced, or after a failure restores
  /// them.
  void finish();

  int64_t *symbols = nullptr;

private:
  thunderc_status allocateTables();
  /// With `bindSymbols` the symbols come from the arguments, and otherwise from
  /// `symbols`.
  thunderc_status computeFormulas(bool bindSymbols);
  /// One formula, from the symbols' present values.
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

//===- Sizes.h - Symbolic sizes as formulas for the runtime -----*- C++ -*-===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_SIZES_H
#define THUNDERC_TARGET_DESCRIPTOR_SIZES_H

#include "Descriptor/Image.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Runtime/Library.h"

namespace thunderc {

class DescriptorSizes {
public:
  DescriptorSizes(const Signature &signature, const SizeTable &table);

  /// A constant is itself. Anything else is negative, and stands for an entry
  /// of the signature's `sizes`.
  int64_t encode(const Expr &expr);
  /// The same for the int argument in a slot, or 0 if it is no size.
  int64_t encodeNumber(unsigned slot);
  bool hasSizeFromData() const { return table.symbols.size() > numSymbols; }
  /// Comes last, when the slots have their labels.
  void describe(DescriptorImage &image, runtime::Entry &entry,
                const Expr &workspaceBytes);

private:
  /// An argument's dimension, or with -1 its value, and what that has to be.
  struct Given {
    unsigned slot;
    int64_t dim;
  };

  /// What a call checks: that the step `margin` is not negative.
  struct Need {
    int64_t margin;
    std::string message;
    uint64_t symbols;
    thunderc_status status = THUNDERC_INVALID_ARGUMENT;
  };

  void collect(const Tree &tree, unsigned &numbers);
  int64_t step(runtime::Formula::Kind kind, int64_t a, int64_t b = 0);
  int64_t stepOf(const Given &place);
  int64_t stepOf(const Expr &expr);
  int64_t stepOf(const Atom &atom);
  int64_t minus(int64_t a, int64_t b);
  uint64_t maskOf(const Expr &expr) const;
  /// Adds the steps that give each symbol, and returns the checks of its range.
  std::vector<Need> solveSymbols(const runtime::Entry &entry);
  void addRelations(const runtime::Entry &entry, std::vector<Need> &needs);

  const Signature &signature;
  const SizeTable &table;
  SmallVector<Given> places;
  Exprs given, named;
  size_t numSymbols = 0;
  std::vector<runtime::Formula> formulas;
  std::map<std::tuple<runtime::Formula::Kind, int64_t, int64_t>, int64_t> steps;
  llvm::DenseMap<unsigned, int64_t> stepOfSymbol;
};

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_SIZES_H

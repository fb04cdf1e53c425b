//===- DescriptorSizes.h - Symbolic sizes as formulas for the runtime *- C++
//-*-===//

#ifndef THUNDERC_TARGET_DESCRIPTORSIZES_H
#define THUNDERC_TARGET_DESCRIPTORSIZES_H

#include "DescriptorImage.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Runtime/Program.h"

namespace thunderc {

class DescriptorSizes {
public:
  DescriptorSizes(const Signature &signature, const SizeTable &table);

  /// A constant is itself. Anything else is negative, and stands for an entry
  /// of the signature's `sizes`.
  int64_t encode(const Expr &expr);
  /// The same for the int argument in a slot, or 0 if it is no size.
  int64_t encodeNumber(unsigned slot);
  /// Comes last, when the slots have their labels.
  void describe(DescriptorImage &image, runtime::Program &program);

private:
  /// An argument's dimension, or with -1 its value, and what that has to be.
  struct Given {
    unsigned slot;
    int64_t dim;
  };

  void collect(const Tree &tree, unsigned &numbers);
  int64_t step(runtime::Formula::Kind kind, int64_t a, int64_t b = 0);
  int64_t stepOf(const Given &place);
  int64_t stepOf(const Expr &expr);
  int64_t stepOf(const Atom &atom);
  uint64_t maskOf(const Expr &expr) const;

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

#endif // THUNDERC_TARGET_DESCRIPTORSIZES_H

//===- Callee.h - From the name in a trace to a row -------------*- C++ -*-===//
//
// `torch.ops.aten.add.Tensor` and `aten.add.Tensor` name one row. Other names
// stand for every overload in a few namespaces, and the first that binds is
// run:
//
//   prims.f                       thunder.f, then prims.f
//   torch.f                       torch.f, then aten.f
//   Tensor.f                      method.f alone, or else as for torch.f
//   ltorch.f                      ltorch.f, then as for torch.f,
//                                 torch.special.f, torch.linalg.f or
//                                 torch.fft.f
//   torch.nn.functional.f         functional.f alone, or else as for torch.f
//   torch.special.f               torch.special_f, then aten.special_f
//   f                             python.f
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_TABLE_CALLEE_H
#define THUNDERC_IMPORT_TABLE_CALLEE_H

#include "Table/Outputs.h"

namespace thunderc::importer {

class Callee {
public:
  explicit Callee(StringRef name);

  bool exists() const { return !candidates.empty(); }
  /// Says that it does not exist, and why if that is known.
  std::string whyUnsupported() const;
  /// Whether eager's row is better than the decomposition that Thunder prints.
  bool overridesDecomposition() const;
  /// Whether it works element by element, on operands that broadcast.
  bool isPointwise() const;

  /// Gives nothing, and builds nothing, if no overload takes these arguments.
  std::optional<Object> tryCall(const Arguments &arguments);
  Object call(const Arguments &arguments);
  /// After a call such as `t_`, or one that resizes its `out`.
  ArrayRef<Restrided> restrided() const { return changed; }

private:
  enum class Variant : uint8_t { Plain, InPlace, Copy };
  struct Candidate {
    const Row *row;
    Variant variant;
  };

  void collect(const std::string &operation, StringRef overload);
  void nameArguments(Arguments &arguments) const;
  bool takeInplaceFlag(Arguments &arguments) const;
  Object run(Candidate candidate, llvm::MutableArrayRef<Object> bound,
             bool inplace);
  std::optional<Object> tryOnce(const Arguments &arguments);
  std::optional<Object> tryForEach(const Arguments &arguments);

  StringRef name;
  /// What follows `torch.` or the like, if this is one of Python's functions.
  std::string function;
  SmallVector<Candidate> candidates;
  /// `_foreach_add` is `add` on each tensor of a list.
  bool forEach = false;
  /// `add.out` is `add`, written to the keyword argument `out`.
  bool needsOut = false;
  SmallVector<Restrided, 0> changed;
  StringRef exclusion;
  std::string whyNotBound;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_TABLE_CALLEE_H

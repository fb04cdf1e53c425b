//===- Overview.h - Names for kernels, buffers and lines --------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_INSPECT_OVERVIEW_H
#define THUNDERC_DRIVER_INSPECT_OVERVIEW_H

#include "thunderc/Import/SourceLine.h"
#include "thunderc/Kernel/Summary.h"
#include "thunderc/Prims/Sizes.h"

#include "llvm/Support/SourceMgr.h"

namespace thunderc {

/// All the text that it returns is printable.
class Overview {
public:
  Overview(Operation *entry, const llvm::SourceMgr &sources);

  struct Buffer {
    enum Role : uint8_t { Argument, Result, Constant, Temporary };
    Role role;
    /// `x` and `f32[8, 128]`.
    std::string name, type;
  };
  const Buffer &describe(Value buffer);

  /// `row_amax_exp_sum_div_f32_8x128`
  static std::string nameOf(Operation *kernel);
  /// Its number is 0 if it has none.
  SourceLine lineOf(Operation *op) const;
  /// By file, and then in ascending order.
  SmallVector<SourceLine, 0> linesOf(Operation *kernel) const;
  /// `softmax.trace:4-7,9`. It has no folder, which would get into a library.
  std::string placeOf(Operation *kernel) const;
  /// Without its indentation, and cut short if it is long.
  static std::string textOf(const SourceLine &source);
  std::string spell(ArrayRef<Expr> sizes) const;

  SizeTable sizes;
  /// The entry's, without those of its aliased variant.
  SmallVector<Operation *> kernels;

private:
  const llvm::SourceMgr &sources;
  llvm::DenseMap<Value, Buffer> buffers;
  unsigned temporaries = 0, constants = 0;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_INSPECT_OVERVIEW_H

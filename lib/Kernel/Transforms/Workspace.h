//===- Workspace.h - Places for buffers that come and go --------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TRANSFORMS_WORKSPACE_H
#define THUNDERC_KERNEL_TRANSFORMS_WORKSPACE_H

#include "thunderc/Kernel/Ops.h"

#include <list>

namespace thunderc::kernel {

/// Buffers of constant size come first, each at the lowest address where it
/// fits: that reuses what was last in cache. One of symbolic size gets a whole
/// *bin* behind them, which keeps every offset a plain sum. One whose size
/// depends on data is not in the workspace, and its offset numbers a block that
/// the runtime grows as needed.
class Workspace {
public:
  void place(AllocOp buffer);
  void release(AllocOp buffer);
  /// Settles the offsets, and returns the bytes.
  Expr finish();

private:
  struct Place {
    int64_t start, end;
  };
  struct Bin {
    Expr bytes;
    SmallVector<AllocOp> buffers;
    bool isTaken = true;
  };

  std::list<Place> live;
  llvm::DenseMap<Operation *, std::list<Place>::iterator> places;
  int64_t constantBytes = 0;
  std::list<Bin> bins, blocks;
  llvm::DenseMap<Operation *, Bin *> binOf;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TRANSFORMS_WORKSPACE_H

//===- Workspace.h - Places for buffers that come and go --------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_MEMORY_WORKSPACE_H
#define THUNDERC_KERNEL_MEMORY_WORKSPACE_H

#include "Memory/Placement.h"

#include "thunderc/Kernel/Ops.h"

#include <list>

namespace thunderc::kernel {

/// Buffers of constant size come first. One of symbolic size gets a whole
/// *bin* behind them, which keeps every offset a plain sum. One whose size
/// depends on data is not in the workspace, and its offset numbers a block that
/// the runtime grows as needed.
class Workspace {
public:
  void place(AllocOp buffer);
  void release(AllocOp buffer);
  /// Settles the offsets, and returns the bytes. Nothing if they are past the
  /// limit.
  std::optional<Expr> finish();

private:
  struct Bin {
    Expr bytes;
    SmallVector<AllocOp> buffers;
  };
  struct Bins {
    std::list<Bin> all;
    /// In the order in which they were released.
    std::vector<Bin *> idle;
  };

  llvm::MapVector<AllocOp, Lifetime> lifetimes;
  size_t now = 0;
  Bins bins, blocks;
  llvm::DenseMap<Operation *, Bin *> binOf;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_MEMORY_WORKSPACE_H

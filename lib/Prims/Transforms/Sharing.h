//===- Sharing.h - Whether a view can be told from a copy -------*- C++ -*-===//
//
// `reshape` and `contiguous` give a view or a copy, by their operand's strides.
// Tensors that may share memory form a tree, with its owner at the root. Such
// an op cuts the tree in two, and the choice shows if one side is written and
// the other is read afterwards.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_SHARING_H
#define THUNDERC_PRIMS_TRANSFORMS_SHARING_H

#include "thunderc/Prims/Types.h"

#include <vector>

namespace thunderc::prims {

/// Bit k is set if a reshape has no boundary after dimension k of its operand.
uint64_t joinedDims(ArrayRef<Expr> from, ArrayRef<Expr> to);
/// Whether the op gives a view for some strides and a copy for others.
bool mayCopy(Operation *op);
/// Whether it is an `x.to(memory_format=...)`, which returns x if that suggests
/// the format. Even the strides of dimensions of size 1 take part in that.
bool goesBySuggestion(Operation *op);
bool hasWrites(Operation *function);

class Sharing {
public:
  explicit Sharing(mlir::Block &body);

  /// Who can tell whether `tensor` is a view of its op's operand.
  enum class Witness : uint8_t { Nobody, Caller, Program };
  Witness witnessOf(Value tensor) const;
  /// Whether all writes to arguments go through `tensor`.
  bool takesAllWrites(Value tensor) const;

private:
  static constexpr unsigned never = ~0U;

  /// A tree is numbered in preorder, so a subtree is a range of numbers.
  struct Node {
    unsigned parent, root, time;
    bool isOutside = false;
    unsigned number = 0, size = 1;
    /// Of the whole subtree.
    unsigned firstWrite = never, lastUse = 0;
  };
  struct Use {
    unsigned time, node;
  };
  /// Both are in the order of time.
  struct History {
    std::vector<Use> uses, writes;
  };

  void visit(mlir::Block &block);
  void add(Value tensor, Value parent);
  void note(Value tensor, bool writes);
  bool contains(const Node &top, Use use) const {
    return nodes[use.node].number - top.number < top.size;
  }

  std::vector<Node> nodes;
  llvm::DenseMap<Value, unsigned> nodeOf;
  llvm::DenseMap<unsigned, History> histories;
  std::vector<Use> argumentWrites;
  unsigned now = 0, numArguments;
  /// The loops that are open: when each began, and its uses of older memory,
  /// with whether they write. Those happen again after all of its body.
  struct Loop {
    unsigned start;
    SmallVector<std::pair<Value, bool>> repeated;
  };
  SmallVector<Loop, 0> loops;
};

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_TRANSFORMS_SHARING_H

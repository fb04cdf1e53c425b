//===- Analysis.h - What a nest's values depend on --------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_ANALYSIS_H
#define THUNDERC_KERNEL_ANALYSIS_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// A set of axes: bit k stands for axis k.
using AxisSet = uint64_t;

inline AxisSet only(int64_t axis) { return AxisSet{1} << axis; }
inline bool contains(AxisSet axes, int64_t axis) {
  return axis >= 0 && (axes & only(axis)) != 0;
}
AxisSet setOf(ArrayRef<int64_t> axes);
/// In ascending order, which is outermost first.
SmallVector<int64_t> listOf(AxisSet axes);

/// A load or a store.
struct Access {
  IndexedOp op;
  Value buffer;
  bool isStore;

  const Expr &index() const { return IndexedOp(op).getIndex(); }
  /// That of the buffer, unless it is a store that fills words.
  DType dtype() const {
    return isStore ? prims::dtypeOf(op->getOperand(0))
                   : bufferType(buffer).getDtype();
  }
  unsigned elementBytes() const { return info(dtype()).bytes; }
  /// How many such elements the buffer has.
  Expr length() const {
    BufferType type = bufferType(buffer);
    return type.getLength() * (info(type.getDtype()).bytes / elementBytes());
  }
};

class Analysis {
public:
  explicit Analysis(NestOp nest)
      : Analysis(nest.getBody(), nest.getExtents(), nest.getCut().has_value()) {
  }
  Analysis(mlir::Block *body, ArrayRef<Expr> extents, bool isCut = false);

  AxisSet allAxes() const { return only(rank()) - 1; }
  int64_t rank() const { return static_cast<int64_t>(extents.size()); }
  /// The axes along which an op's value can change, or a store is repeated.
  AxisSet axesOf(Operation *op) const { return facts.lookup(op).axes; }
  AxisSet axesOf(Value value) const { return axesOf(value.getDefiningOp()); }
  /// The length of the longest chain of reductions that the op has to wait for.
  /// A reduction's own stage is the one in which it accumulates.
  unsigned stageOf(Operation *op) const { return facts.lookup(op).stage; }
  /// The first stage in which the value is there.
  unsigned readyAt(Value value) const;

  /// Whether a stage after the first loops over any of these axes.
  bool revisits(AxisSet axes) const;
  /// Whether the nest is a scan or a scatter.
  bool isOrdered() const;
  /// The axes of those that must run in order.
  AxisSet orderedAxes() const;
  /// The axes of the first reduction.
  AxisSet reducedAxes() const {
    return reductions.empty() ? 0
                              : setOf(ReduceOp(reductions.front()).getAxes());
  }

  bool multipliesWords() const;
  /// Whether all reductions are over the same axes.
  bool hasOneReducedSet() const;
  /// The axes along which vectors may run.
  AxisSet vectorAxes() const;

  /// How far an access moves for a step along the axis, if that is constant.
  std::optional<int64_t> strideOf(const Access &access, int64_t axis) const;
  /// Whether a load is contiguous along `other`, and far from it along `axis`.
  bool isTransposed(const Access &access, int64_t axis, int64_t other) const;
  /// The product of some extents.
  Expr sizeOf(AxisSet axes) const;
  /// The number of positions; a guess, if sizes are symbolic.
  int64_t count(AxisSet axes) const;
  /// An upper bound of that. A symbolic size with no bound counts as 2^40.
  int64_t maxCount(AxisSet axes) const;
  /// The bytes of memory that an access touches.
  int64_t footprint(const Access &access) const;
  int64_t footprint() const;
  /// A rough count of instructions for the ops that change along any of `axes`.
  int64_t cost(AxisSet axes) const;

  NestOp op() const { return cast<NestOp>(body->getParentOp()); }

  mlir::Block *body;
  ArrayRef<Expr> extents;
  bool isCut;
  SmallVector<Access> accesses;
  SmallVector<StoreOp> stores;
  SmallVector<ReduceOp> reductions;

private:
  struct Facts {
    AxisSet axes = 0;
    unsigned stage = 0;
  };
  llvm::DenseMap<Operation *, Facts> facts;
};

/// Also the most fields in an interleave group, and the longest axis to unroll.
constexpr int64_t maxShortStride = 4;

/// Whether a vector with this stride is better moved with its gaps, and
/// shuffled, than element by element.
inline bool isShortStride(int64_t stride) {
  return stride == -1 || (stride >= 1 && stride <= maxShortStride);
}

/// If a scatter has one store, and that writes whole rows along the last axis,
/// the number of the row. Otherwise null.
Value findScatteredRow(const Analysis &nest);

/// A rough count of the vector instructions for one op of a body.
int64_t costOf(Operation *op);
/// Whether the op is one of the functions of f32 that become a long chain of
/// multiply-adds, each of which waits for the last.
bool isPolynomial(Operation *op);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_ANALYSIS_H

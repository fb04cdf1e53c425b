//===- Product.h - A nest, read as a matrix product -------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_PRODUCT_H
#define THUNDERC_KERNEL_PRODUCT_H

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/DotInstructions.h"

namespace thunderc::kernel {

/// A panel's terms may be interleaved over so many distant *sections* of
/// memory. The hardware fetches only a little ahead in each: two cores of Zen 3
/// read 42 GB/s from one section each, 55 from two, and 75 from four or eight.
constexpr int64_t panelSections = 4;

/// Whether it is a `full` of +0.
bool isZero(Value value);
/// Whether it is `where(condition, value, 0)`.
bool isPadding(Operation *op);

/// A load, or zero where one of some conditions fails: a padded image.
struct GuardedLoad {
  static std::optional<GuardedLoad> of(Value value);

  LoadOp load;
  SmallVector<Value> conditions;
};

/// result[outer, row, column] = the sum of left[outer, row, term] *
/// right[outer, term, column]. Vectors run along the columns, which are one
/// axis; the others may each be any number of axes.
///
/// In a convolution the rows are pixels and the terms are taps and channels. If
/// it is depthwise, the left operand changes along the columns too. Several
/// sums may share the left operand.
struct Product {
  /// Fails if the nest has no such form with its columns along `axis`.
  static std::optional<Product> of(const Analysis &nest, int64_t axis);

  Expr sizeOf(ArrayRef<int64_t> axes) const;
  bool isDepthwise() const { return contains(nest->axesOf(left), axis); }
  ArrayRef<int64_t> withinGroup() const {
    return ArrayRef(terms).drop_front(groupTerms);
  }
  /// What the sums are kept in.
  DType sumType() const {
    return prims::dtypeOf(ReduceOp(nest->reductions.front()));
  }
  /// The instruction of this name, if it takes the operands and whole lanes of
  /// the innermost term. With no name, the plain multiply-add.
  std::optional<DotInstruction> findDot(StringRef name) const;
  /// The loads that a value is computed from.
  SmallVector<Access> loadsOf(Value value) const;
  /// Whether whole panels of `width` columns can be loaded as vectors, also
  /// where the last one overhangs.
  bool hasWholePanels(Value operand, int64_t width) const;
  /// Whether, besides, each of its panels is one run of memory in each section.
  bool isInPanels(Value right, int64_t width) const;
  /// How many such runs a panel of this load is in, or 0 if it is scattered.
  int64_t countSections(const Access &load, int64_t width) const;
  /// The last of the terms that a value changes along, or else the last of all.
  int64_t innermostTerm(Value value) const;
  /// Whether a load, which may be null, can be packed in `panelSections`.
  bool allowsSections(Value load) const;
  /// The load that has most of a right operand's bytes, if it changes along the
  /// columns and the terms. Otherwise null.
  LoadOp findPanelLoad(size_t sum) const;
  /// Whether every right operand has one, and is in panels.
  bool hasPanels(int64_t width) const;
  /// Whether a value has loads, and all of them are from constant buffers.
  bool isConstant(Value value) const;
  /// Whether its loads are contiguous along the innermost term.
  bool runsAlongTerms(Value operand) const;
  /// The left operand, or what it was widened from, if that is contiguous along
  /// the innermost term and either all there or all zero.
  std::optional<GuardedLoad> findLeftRuns(bool narrow) const;

  /// The terms, in `count` slices of at most `depth`. They are cut at
  /// `terms[cut]`, every `span` positions.
  struct Slices {
    size_t cut;
    int64_t span, depth;
    Expr count;
  };
  Slices slice(int64_t maxDepth) const;

  const Analysis *nest;
  int64_t axis;
  /// Outermost first. The terms are in the order of the left operand's memory.
  SmallVector<int64_t> outer, rows, terms;
  Value left;
  /// One for each of the nest's reductions.
  SmallVector<Value, 2> rights;
  /// The instruction, if the operands are words.
  const DotInstruction *words = nullptr;
  /// So many of the first terms tell the groups apart, if there are groups.
  size_t groupTerms = 0;
};

/// What a value was widened from, or else the value.
Value beforeWidening(Value value);

/// The ops that a value of a nest is computed by, its own first.
SmallVector<Operation *> sourcesOf(Value value);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_PRODUCT_H

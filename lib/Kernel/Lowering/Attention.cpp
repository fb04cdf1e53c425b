//===- Attention.cpp - The attention prim as a step -----------------------===//

#include "Lowering/Attention.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Prims/Source.h"

#include <numeric>

using namespace thunderc;
using namespace thunderc::kernel;
using prims::sizesOf;
using Step = kernel::AttentionOp;

/// More heads than this gain nothing by going together.
static constexpr int64_t maxSharing = 64;

namespace {
/// An operand's element, over the step's axes.
struct Place {
  Value buffer;
  Expr index;
};

/// The step's axes, if `sharing` neighbouring heads have their rows
/// interleaved.
struct Axes {
  Axes(prims::AttentionOp op, int64_t sharing);

  Exprs indexOf(const Expr &row, Step::Axis column) const {
    Exprs index = batch;
    index.append({row, axes[column]});
    return index;
  }

  Exprs sizes, axes, batch;
  /// Of a row, in its head.
  Expr position;
};
} // namespace

Axes::Axes(prims::AttentionOp op, int64_t sharing) {
  ArrayRef<Expr> q = sizesOf(op.getQueries()), v = sizesOf(op.getValues());
  sizes = {q.end()[-2] * sharing, v.end()[-2], q.back(), v.back()};
  llvm::append_range(sizes, q.drop_back(2));
  sizes.back() = floorDiv(sizes.back(), sharing);
  axes = axesOf(sizes);
  batch.assign(axes.begin() + Step::FirstBatch, axes.end());
  if (sharing > 1)
    batch.back() = batch.back() * sharing + mod(axes[Step::Row], sharing);
  position = floorDiv(axes[Step::Row], sharing);
}

static Place locate(Value tensor, ArrayRef<Expr> index,
                    const Storages &storages) {
  auto source = prims::Source::of(
      tensor, index, [&](Value view) { return storages.contains(view); });
  const Storage &stored = storages.at(source.tensor);
  return {
      stored.buffer,
      Layout{sizesOf(source.tensor), stored.strides}.offsetOf(source.index)};
}

/// How many neighbouring heads have the same keys and values.
static int64_t countSharing(prims::AttentionOp op, const Storages &storages) {
  ArrayRef<Expr> batch = sizesOf(op).drop_back(2);
  for (int64_t sharing = maxSharing; sharing > 1; --sharing) {
    if (batch.empty() || !provablyDivides(sharing, batch.back()))
      continue;
    Axes a(op, sharing);
    auto isShared = [&](Value tensor, Step::Axis column) {
      return !locate(tensor, a.indexOf(a.axes[Step::Key], column), storages)
                  .index.usesAxis(Step::Row);
    };
    if (isShared(op.getKeys(), Step::Depth) &&
        isShared(op.getValues(), Step::Column))
      return sharing;
  }
  return 1;
}

/// Copies the distinct elements, so that they are contiguous along `column`.
static Place repack(const Place &from, Step::Axis column, const Axes &a,
                    Operation *end, mlir::Location location) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(a.sizes.size()));
  std::ranges::rotate(order, order.begin() + Step::FirstBatch);
  Exprs extents, positions(a.sizes.size());
  Expr index = 0;
  for (unsigned axis : order)
    if (axis == column || from.index.usesAxis(axis)) {
      positions[axis] = Expr::axis(extents.size(), a.sizes[axis]);
      extents.push_back(a.sizes[axis]);
      index = index * a.sizes[axis] + a.axes[axis];
    }
  Value buffer =
      allocate(end, bufferType(from.buffer).getDtype(), product(extents));
  NestBuilder nest(end, location, extents);
  nest.store(nest.load(from.buffer, {from.index.substituteAxes(positions)}),
             buffer, {index.substituteAxes(positions)});
  nest.finish();
  return {buffer, index};
}

/// Whether long keys or values lie among those of other heads. Their rows then
/// crowd a few of the caches' sets, and every task would fetch them anew.
static bool isScattered(const Place &place, Step::Axis column, const Axes &a) {
  const Expr &rows = a.sizes[Step::Row], &keys = a.sizes[Step::Key];
  std::optional<Expr> stride = place.index.strideOf(Step::Key);
  // Values are read down their columns, which takes 1.7 times as long if a
  // column has at most two of L1's sets.
  constexpr int64_t crowdingBytes = 2048;
  int64_t bytes = info(bufferType(place.buffer).getDtype()).bytes;
  bool crowds = column == Step::Column && bytes >= 4 && stride &&
                provablyDivides(crowdingBytes, *stride * bytes);
  // Below this, the copy costs more than it saves.
  int64_t minLength = crowds ? 64 : 256;
  return !provablyLess(keys, minLength) &&
         provablyLessEqual(min(keys, minLength), rows) &&
         !(stride && provablyLessEqual(*stride, a.sizes[column] * 2));
}

static bool hasAlignedRows(const Place &place, Step::Axis column, const Axes &a,
                           int64_t alignment) {
  Exprs start = a.axes;
  start[column] = 0;
  return provablyDivides(alignment,
                         place.index.substituteAxes(start) *
                             info(bufferType(place.buffer).getDtype()).bytes);
}

/// The heads usually go back inside the positions, for the next product.
static Exprs stridesForUsers(prims::AttentionOp op) {
  ArrayRef<Expr> sizes = sizesOf(op);
  for (Operation *user : op->getUsers())
    if (auto transpose = dyn_cast<prims::TransposeOp>(user);
        transpose && transpose.getPermutation().back() == std::ssize(sizes) - 1)
      return packedStrides(
          sizes, llvm::to_vector(llvm::reverse(transpose.getPermutation())));
  return contiguousStrides(sizes);
}

static void addModifier(Step step, prims::AttentionOp op, const Axes &a,
                        const Storages &storages) {
  Inliner body(step, op.getLoc(), a.sizes, storages);
  Exprs index = a.indexOf(a.position, Step::Key);
  Expr axes = std::accumulate(a.axes.begin() + Step::FirstBatch, a.axes.end(),
                              a.axes[Step::Row] + a.axes[Step::Key]);
  body.define(op.getScores(), index,
              ScoreOp::create(body.b,
                              prims::typeOf(op.getScores()).withSizes({}),
                              ArrayRef(axes), ValueRange()));
  // The store keeps the result alive, and so leaves it last.
  StoreOp store =
      body.store(body.valueAt(op.getModified(), index), step.getResult(), {0});
  NestOp nest = body.finish();
  store.erase();
  step.getModifier().takeBody(nest.getRegion());
  nest.erase();
}

Storage kernel::lowerAttention(prims::AttentionOp op, Operation *end,
                               const Storages &storages, Storage wanted,
                               const TargetTraits &traits) {
  if (!wanted.buffer || wanted.strides.back() != 1)
    wanted = {allocate(end, prims::dtypeOf(op), op.getType().getNumElements()),
              stridesForUsers(op)};

  int64_t sharing = countSharing(op, storages);
  Axes a(op, sharing);
  auto read = [&](Value tensor, const Expr &row, Step::Axis column) {
    Place place = locate(tensor, a.indexOf(row, column), storages);
    std::optional<Expr> stride = place.index.strideOf(column);
    bool suits = a.sizes[column] == 1 || stride == Expr(1) ||
                 (column == Step::Key && stride == Expr(0));
    suits &= column == Step::Key ||
             hasAlignedRows(place, column, a, traits.vectorAlignment);
    if (traits.hasCacheConflicts && row == a.axes[Step::Key] &&
        isScattered(place, column, a))
      suits = false;
    return suits ? place : repack(place, column, a, end, op.getLoc());
  };
  Place q = read(op.getQueries(), a.position, Step::Depth);
  Place k = read(op.getKeys(), a.axes[Step::Key], Step::Depth);
  Place v = read(op.getValues(), a.axes[Step::Key], Step::Column);
  Place mask =
      op.getMask() ? read(op.getMask(), a.position, Step::Key) : Place();
  Expr result = Layout{sizesOf(op), wanted.strides}.offsetOf(
      a.indexOf(a.position, Step::Column));

  Value limit = op.getLimit() ? storages.at(op.getLimit()).buffer : nullptr;

  mlir::OpBuilder b(end);
  auto map = prims::IndexMapAttr::get(
      b.getContext(), a.sizes,
      Exprs{q.index, k.index, v.index, result, mask.index, a.position});
  auto step = Step::create(
      b, op.getLoc(), q.buffer, k.buffer, v.buffer, wanted.buffer, mask.buffer,
      limit, /*scratch=*/nullptr,
      /*arrivals=*/nullptr, map, op.getScaleAttr(), op.getFillAttr(),
      op.getCausal(), op.getSafe(), sharing, /*schedule=*/nullptr,
      /*pieces=*/nullptr);
  if (op.getModified())
    addModifier(step, op, a, storages);
  return wanted;
}

//===- Product.cpp - A nest, read as a matrix product ---------------------===//

#include "thunderc/Kernel/Product.h"
#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Prims/Ops.h"

#include "mlir/IR/Matchers.h"

using namespace thunderc;
using namespace thunderc::kernel;

bool kernel::isZero(Value value) {
  auto full = value.getDefiningOp<prims::FullOp>();
  return full && (matchPattern(full.getValue(), mlir::m_PosZeroFloat()) ||
                  matchPattern(full.getValue(), mlir::m_Zero()));
}

bool kernel::isPadding(Operation *op) {
  auto where = dyn_cast<prims::ElementwiseOp>(op);
  return where && where.getFunction() == Function::Where &&
         isZero(where->getOperand(2));
}

std::optional<GuardedLoad> GuardedLoad::of(Value value) {
  GuardedLoad guarded;
  for (Operation *op; isPadding(op = value.getDefiningOp());) {
    guarded.conditions.push_back(op->getOperand(0));
    value = op->getOperand(1);
  }
  guarded.load = value.getDefiningOp<LoadOp>();
  if (!guarded.load || !guarded.load.getPositions().empty())
    return std::nullopt;
  return guarded;
}

Value kernel::beforeWidening(Value value) {
  auto cast = value.getDefiningOp<prims::ConvertOp>();
  if (!cast)
    return value;
  DType from = prims::dtypeOf(cast.getInput()), to = prims::dtypeOf(value);
  bool widensInteger = is(from, Integers) && is(to, Integers) &&
                       info(from).bytes < info(to).bytes;
  return isHalf(from) || widensInteger ? cast.getInput() : value;
}

SmallVector<Operation *> kernel::sourcesOf(Value value) {
  llvm::SmallSetVector<Operation *, 8> ops;
  ops.insert(value.getDefiningOp());
  for (size_t next = 0; next < ops.size(); ++next)
    for (Value operand : ops[next]->getOperands())
      if (!isa<BufferType>(operand.getType()))
        ops.insert(operand.getDefiningOp());
  return llvm::to_vector(ops);
}

std::optional<Product> Product::of(const Analysis &nest, int64_t axis) {
  AxisSet reduced = nest.reducedAxes(), kept = nest.allAxes() & ~reduced;
  if (nest.reductions.empty() || nest.isCut || nest.isOrdered() ||
      !contains(kept, axis) || llvm::any_of(nest.stores, [&](StoreOp op) {
        return (nest.axesOf(op) & reduced) != 0;
      }))
    return std::nullopt;

  Product product{.nest = &nest, .axis = axis};
  AxisSet ofRights = 0, ofGroups = 0;
  for (ReduceOp dot : nest.reductions) {
    Value left = dot.getValue(), right = dot.getFactor();
    if (!right || setOf(dot.getAxes()) != reduced || nest.stageOf(dot) != 0)
      return std::nullopt;
    auto fitness = [&](Value operand) {
      AxisSet axes = nest.axesOf(operand);
      return std::pair(contains(axes, axis), -llvm::popcount(axes));
    };
    const DotInstruction *words =
        DotInstruction::find(dot.getWords().value_or(""));
    if (!words && fitness(left) > fitness(right))
      std::swap(left, right);
    AxisSet groups = 0;
    for (Value ofGroup : dot.getOthers().drop_front())
      groups |= nest.axesOf(ofGroup) & reduced;
    if (!contains(nest.axesOf(right), axis) ||
        (words && contains(nest.axesOf(left), axis)) ||
        (product.left &&
         (product.left != left || ofRights != nest.axesOf(right) ||
          product.words != words || ofGroups != groups ||
          prims::dtypeOf(right) != prims::dtypeOf(product.rights.front()))))
      return std::nullopt;
    product.words = words;
    ofGroups = groups;
    product.left = left;
    product.rights.push_back(right);
    ofRights = nest.axesOf(right);
  }
  product.outer = listOf(kept & ofRights & ~only(axis));
  product.rows = listOf(kept & ~ofRights);
  product.terms = listOf(reduced);
  if (SmallVector<Access> loads = product.loadsOf(product.left); !loads.empty())
    llvm::sort(product.terms, [&](int64_t a, int64_t b) {
      auto distance = [&](int64_t term) {
        int64_t stride = nest.strideOf(loads.front(), term).value_or(0);
        return stride == 0 ? Range::highest : std::abs(stride);
      };
      return std::pair(distance(a), b) > std::pair(distance(b), a);
    });
  std::ranges::stable_partition(
      product.terms, [&](int64_t term) { return contains(ofGroups, term); });
  product.groupTerms = llvm::popcount(ofGroups);
  bool isScaled = llvm::any_of(
      nest.reductions, [](ReduceOp dot) { return bool(dot.getScale()); });
  if (isScaled && (ofGroups == 0 || ofGroups == reduced ||
                   !product.sizeOf(product.withinGroup()).isConstant()))
    return std::nullopt;
  return product;
}

Expr Product::sizeOf(ArrayRef<int64_t> axes) const {
  return nest->sizeOf(setOf(axes));
}

std::optional<DotInstruction> Product::findDot(StringRef name) const {
  if (name.empty())
    return DotInstruction::multiplyAdd(prims::dtypeOf(left));
  const DotInstruction *dot = DotInstruction::find(name);
  auto isWidened = [&](Value operand, DType narrow) {
    return prims::dtypeOf(operand) == dot->accumulator &&
           prims::dtypeOf(beforeWidening(operand)) == narrow;
  };
  if (!dot || words ||
      !llvm::all_of(nest->reductions,
                    [](ReduceOp op) { return op.getRelaxed(); }) ||
      isDepthwise() || !isWidened(left, dot->lhs) ||
      !llvm::all_of(rights,
                    [&](Value right) { return isWidened(right, dot->rhs); }) ||
      !provablyDivides(dot->termsPerLane, nest->extents[terms.back()]))
    return std::nullopt;
  return *dot;
}

SmallVector<Access> Product::loadsOf(Value value) const {
  SmallVector<Access> loads;
  for (Operation *op : sourcesOf(value))
    if (auto load = dyn_cast<LoadOp>(op))
      loads.push_back({load, load.getBuffer(), false});
  return loads;
}

/// An index with the columns as two new axes: the panel, and the place in it.
static Expr byPanel(const Product &product, const Access &load, int64_t width) {
  Exprs positions = axesOf(product.nest->extents);
  unsigned panel = positions.size();
  Expr panels = ceilDiv(product.nest->extents[product.axis], width);
  positions[product.axis] =
      Expr::axis(panel, panels) * width + Expr::axis(panel + 1, width);
  return load.index().substituteAxes(positions);
}

bool Product::hasWholePanels(Value operand, int64_t width) const {
  return llvm::all_of(loadsOf(operand), [&](const Access &load) {
    if (!contains(nest->axesOf(load.op), axis))
      return true;
    Expr index = byPanel(*this, load, width);
    return IndexedOp(load.op).getPositions().empty() &&
           index.strideOf(nest->rank() + 1) == Expr(1) &&
           (provablyDivides(width, nest->extents[axis]) ||
            provablyIndexes(index, bufferType(load.buffer).getLength()));
  });
}

int64_t Product::countSections(const Access &load, int64_t width) const {
  AxisSet axes = nest->axesOf(load.op);
  int64_t inner = innermostTerm(load.op->getResult(0));
  auto hasRuns = [&](int64_t sections) {
    Exprs extents(nest->extents);
    extents[inner] = floorDiv(extents[inner], sections);
    Exprs positions = axesOf(extents);
    positions[inner] *= sections;
    Expr index = load.index().substituteAxes(positions), run = width;
    for (int64_t term : llvm::reverse(terms)) {
      if (!contains(axes, axis) || !contains(axes, term) || extents[term] == 1)
        continue;
      if (index.strideOf(term) != run)
        return false;
      run *= extents[term];
    }
    return true;
  };
  if (hasRuns(1))
    return 1;
  bool isInterleaved = provablyDivides(panelSections, nest->extents[inner]) &&
                       hasRuns(panelSections);
  return isInterleaved ? panelSections : 0;
}

bool Product::isInPanels(Value right, int64_t width) const {
  return hasWholePanels(right, width) &&
         llvm::all_of(loadsOf(right), [&](const Access &load) {
           return countSections(load, width) != 0;
         });
}

int64_t Product::innermostTerm(Value value) const {
  for (int64_t term : llvm::reverse(terms))
    if (contains(nest->axesOf(value), term))
      return term;
  return terms.back();
}

bool Product::allowsSections(Value load) const {
  // A loop over a long run is unrolled by the sections, and a group wholly.
  constexpr int64_t minRun = 32;
  return load && contains(nest->axesOf(load), innermostTerm(load)) &&
         provablyDivides(groupTerms == 0 ? minRun : panelSections,
                         nest->extents[innermostTerm(load)]);
}

LoadOp Product::findPanelLoad(size_t sum) const {
  SmallVector<Access> loads = loadsOf(rights[sum]);
  const Access *largest = std::ranges::max_element(
      loads, {}, [&](const Access &load) { return nest->footprint(load); });
  // A word or a byte may hold the innermost term's few positions.
  AxisSet needed = nest->axesOf(rights[sum]);
  if (terms.size() > 1 && provablyLessEqual(nest->extents[terms.back()], 4))
    needed &= ~only(terms.back());
  if (largest == loads.end() || (needed & ~nest->axesOf(largest->op)) != 0)
    return nullptr;
  return cast<LoadOp>(static_cast<Operation *>(largest->op));
}

bool Product::hasPanels(int64_t width) const {
  return llvm::all_of(llvm::seq(rights.size()), [&](size_t sum) {
    return findPanelLoad(sum) && isInPanels(rights[sum], width);
  });
}

bool Product::isConstant(Value value) const {
  SmallVector<Access> loads = loadsOf(value);
  return !loads.empty() && llvm::all_of(loads, [&](const Access &load) {
    return isConstantBuffer(load.buffer) &&
           IndexedOp(load.op).getPositions().empty();
  });
}

Product::Slices Product::slice(int64_t maxDepth) const {
  // No slice ends within a group.
  if (groupTerms != 0)
    maxDepth = std::max(maxDepth, sizeOf(withinGroup()).hint());
  size_t cut = terms.size() - 1;
  auto extent = [&] { return nest->extents[terms[cut]]; };
  int64_t inner = 1;
  for (;
       cut > 0 && extent().isConstant() && inner * extent().hint() <= maxDepth;
       --cut)
    inner *= extent().hint();
  int64_t span = std::min(maxDepth / inner, extent().range().max);
  // With no terms, one empty slice gives the sums their zeros.
  return {cut, span, span * inner,
          max(sizeOf(ArrayRef(terms).take_front(cut)) * ceilDiv(extent(), span),
              1)};
}

bool Product::runsAlongTerms(Value operand) const {
  SmallVector<Access> loads = loadsOf(operand);
  auto strideOf = [&](const Access &load) {
    return nest->strideOf(load, terms.back()).value_or(-1);
  };
  return llvm::any_of(loads, [&](auto &load) { return strideOf(load) == 1; }) &&
         llvm::all_of(loads, [&](auto &load) {
           return strideOf(load) == 0 || strideOf(load) == 1;
         });
}

std::optional<GuardedLoad> Product::findLeftRuns(bool narrow) const {
  std::optional<GuardedLoad> runs =
      GuardedLoad::of(narrow ? beforeWidening(left) : left);
  if (!runs || isDepthwise() ||
      runs->load.getIndex().strideOf(terms.back()) != Expr(1) ||
      llvm::any_of(runs->conditions, [&](Value condition) {
        return contains(nest->axesOf(condition), terms.back());
      }))
    return std::nullopt;
  // With conditions, each run is checked against the buffer's ends.
  if (runs->conditions.empty() &&
      !provablyIndexes(runs->load.getIndex(),
                       runs->load.getBuffer().getType().getLength()))
    return std::nullopt;
  return runs;
}

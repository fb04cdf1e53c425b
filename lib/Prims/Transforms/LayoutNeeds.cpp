//===- LayoutNeeds.cpp - Where a layout shows in values -------------------===//
//
// A program is compiled for one layout of each tensor. That is all the same to
// its values, unless it reads strides or an offset, uses as_strided, or writes
// where a view can be told from a copy. From each such place, this goes back to
// what decides the layout.
//
//===----------------------------------------------------------------------===//

#include "Transforms/LayoutNeeds.h"

#include "Transforms/Sharing.h"
#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::LogicalResult;
using mlir::func::FuncOp;
using runtime::LayoutNeed;

//===----------------------------------------------------------------------===//
// Copies that are views at some sizes
//===----------------------------------------------------------------------===//

/// Each case holds if none of its margins is negative.
using Cases = SmallVector<Exprs, 2>;

static Expr differs(const Expr &a, const Expr &b) {
  return max(a - b, b - a) - 1;
}

/// Two dimensions are joined, with only ones between them, and the outer does
/// not step over the inner.
static Cases whenItCopies(ReshapeOp op) {
  auto [sizes, strides] = layoutOf(op.getInput());
  Cases cases;
  for (size_t outer = 0; outer < sizes.size(); ++outer) {
    Exprs margins{sizes[outer] - 2};
    for (size_t end = 1; end < sizesOf(op).size(); ++end)
      margins.push_back(differs(product(sizes.take_front(outer + 1)),
                                product(sizesOf(op).take_front(end))));
    for (size_t inner = outer + 1; inner < sizes.size(); ++inner) {
      cases.push_back(margins);
      cases.back().append(
          {sizes[inner] - 2,
           differs(strides[outer], sizes[inner] * strides[inner])});
      margins.push_back(1 - sizes[inner]);
    }
  }
  return cases;
}

static Cases whenItCopies(LayoutOp op) {
  Cases cases;
  Layout input = layoutOf(op.getInput());
  for (auto [size, has, wants] :
       llvm::zip_equal(input.sizes, input.strides, layoutOf(op).strides))
    cases.push_back({size - 2, differs(has, wants)});
  return cases;
}

/// The format that a tensor suggests can change where a symbolic size is 1,
/// unless that is the size of a batch that lies outermost.
static Cases whenSuggestionHolds(LayoutOp op) {
  Layout input = layoutOf(op.getInput());
  Exprs margins;
  // A contiguous tensor stays so at any size.
  if (op.getRule() == LayoutRule::Contiguous && stridesAsView(op) &&
      input.isContiguous())
    return {margins};
  for (const Expr &size :
       input.sizes.drop_front(input.innermostFirst().back() == 0))
    if (!size.isConstant())
      margins.push_back(size - 2);
  return {margins};
}

/// Fails the calls in which the op has elements and none of the cases holds.
static void checkCases(Operation *op, Cases cases, StringRef message) {
  cases.push_back({-product(sizesOf(op->getResult(0)))});
  llvm::erase_if(cases, [](const Exprs &margins) {
    return llvm::any_of(margins,
                        [](const Expr &x) { return provablyLess(x, 0); });
  });
  for (Exprs &margins : cases) {
    llvm::erase_if(margins,
                   [](const Expr &x) { return provablyLessEqual(0, x); });
    if (margins.empty())
      return;
  }
  Builder b(op);
  Value any = b.full({}, DType::Bool, int64_t{0});
  for (const Exprs &margins : cases) {
    Value all = b.full({}, DType::Bool, int64_t{1});
    for (const Expr &margin : margins)
      all = b.elementwise(Function::And,
                          {all, b.elementwise(Function::Ge, {b.iota({}, margin),
                                                             b.iota({}, 0)})});
    any = b.elementwise(Function::Or, {any, all});
  }
  b.check(any, FailureKind::Assertion, message);
}

//===----------------------------------------------------------------------===//
// What decides a layout
//===----------------------------------------------------------------------===//

/// What flows into a carry, or into a result of a loop or a branch.
static SmallVector<Value, 2> mergedInto(Value tensor) {
  if (auto carry = dyn_cast<mlir::BlockArgument>(tensor))
    return sourcesOf(carry.getOwner()->getParentOp(), carry.getArgNumber());
  auto result = cast<mlir::OpResult>(tensor);
  return isControl(result.getOwner())
             ? sourcesOf(result.getOwner(), result.getResultNumber())
             : SmallVector<Value, 2>();
}

/// torch.export asserts that an offset is not negative, which any layout meets.
static bool isOnlyAsserted(Value offset) {
  return llvm::all_of(offset.getUsers(), [](Operation *user) {
    if (isa<LayoutOp>(user))
      return isOnlyAsserted(user->getResult(0));
    auto test = dyn_cast<ElementwiseOp>(user);
    auto bound = test && test.getFunction() == Function::Ge
                     ? test.getInputs().back().getDefiningOp<FullOp>()
                     : nullptr;
    return bound && bound.getValue() ==
                        scalarAttr(int64_t{0}, DType::I64, user->getContext());
  });
}

namespace {
class Finder {
public:
  explicit Finder(FuncOp function) : needs(function.getNumArguments()) {
    if (hasWrites(function))
      sharing.emplace(function.front());
  }

  LogicalResult visit(Operation *op);

  std::vector<LayoutNeed> needs;

private:
  LayoutNeed &needOf(Value argument) {
    return needs[cast<mlir::BlockArgument>(argument).getArgNumber()];
  }
  LogicalResult visitEither(Operation *op);
  bool leaveToRuntime(Operation *op);
  LogicalResult fixChoice(Operation *op);
  LogicalResult fixStrides(Value tensor, LayoutNeed::Strides need,
                           Operation *user);
  LogicalResult fixOffset(Value tensor);

  std::optional<Sharing> sharing;
  llvm::DenseMap<Value, LayoutNeed::Strides> fixedStrides;
  llvm::DenseSet<Value> fixedOffsets;
};
} // namespace

LogicalResult Finder::fixStrides(Value tensor, LayoutNeed::Strides need,
                                 Operation *user) {
  for (SmallVector<Value> waiting{tensor}; !waiting.empty();) {
    Value value = waiting.pop_back_val();
    if (fixedStrides[value] >= need)
      continue;
    fixedStrides[value] = need;
    if (isArgument(value)) {
      needOf(value).strides = need;
      continue;
    }
    SmallVector<Value, 2> merged = mergedInto(value);
    for (Value source : merged)
      for (auto [size, one, other] :
           llvm::zip_equal(sizesOf(value), stridesOf(value), stridesOf(source)))
        if (size != 1 && one != other)
          return mlir::emitError(
              user->getLoc(),
              "whether this is a view depends on a branch, or on the iteration "
              "of a loop, and a write would show it; clone the input first");
    llvm::append_range(waiting, merged.empty()
                                    ? strideSources(value.getDefiningOp())
                                    : ValueRange(merged));
  }
  return mlir::success();
}

/// Sees that a `reshape`, a `contiguous` or a `to` is a view just where eager's
/// is.
LogicalResult Finder::fixChoice(Operation *op) {
  if (goesBySuggestion(op)) {
    checkCases(
        op, whenSuggestionHolds(cast<LayoutOp>(op)),
        "a size of 1 can change whether to(memory_format=...) copies, "
        "and the program would show that; compile for these sizes apart");
    return fixStrides(op->getOperand(0), LayoutNeed::Identical, op);
  }
  if (!stridesAsView(op))
    checkCases(op,
               isa<ReshapeOp>(op) ? whenItCopies(cast<ReshapeOp>(op))
                                  : whenItCopies(cast<LayoutOp>(op)),
               "at these sizes a reshape or contiguous is a view, where it is "
               "otherwise a copy, and the program would show that; compile for "
               "them apart");
  return fixStrides(op->getOperand(0), LayoutNeed::Same, op);
}

LogicalResult Finder::fixOffset(Value tensor) {
  for (SmallVector<Value> waiting{tensor}; !waiting.empty();) {
    Value value = waiting.pop_back_val();
    if (!fixedOffsets.insert(value).second)
      continue;
    if (isArgument(value)) {
      needOf(value).startsStorage = true;
      continue;
    }
    llvm::append_range(waiting, mergedInto(value));
    Operation *op = value.getDefiningOp();
    if (!op)
      continue;
    if (mayCopy(op) && failed(fixChoice(op)))
      return mlir::failure();
    // The copy that the scatters start from keeps its operand's offset too.
    auto layout = dyn_cast<LayoutOp>(op);
    if (stridesAsView(op) || (layout && layout.getRule() == LayoutRule::Keep))
      waiting.push_back(op->getOperand(0));
  }
  return mlir::success();
}

/// Where only the caller can tell an argument's view from a copy, the runtime's
/// copy of an argument with other strides can stand for eager's.
bool Finder::leaveToRuntime(Operation *op) {
  Value input = op->getOperand(0), result = op->getResult(0);
  // An alias, which changes nothing.
  if (auto same = input.getDefiningOp<TransposeOp>();
      same && llvm::is_sorted(same.getPermutation()))
    input = same.getInput();
  if (!isArgument(input) || !stridesAsView(op) || goesBySuggestion(op) ||
      needOf(input).strides != LayoutNeed::Any ||
      !sharing->takesAllWrites(result))
    return false;
  LayoutNeed &need = needOf(input);
  if (isa<LayoutOp>(op)) {
    need.strides = LayoutNeed::Copied;
    return true;
  }
  // Symbolic sizes that are cut anew could get a boundary by chance.
  uint64_t joined = joinedDims(sizesOf(input), sizesOf(result));
  if (!typeOf(input).getNumElements().isConstant() &&
      joinedDims(sizesOf(result), sizesOf(input)) != 0)
    return false;
  need.strides = LayoutNeed::Reshaped;
  need.joined = joined;
  return true;
}

LogicalResult Finder::visitEither(Operation *op) {
  Sharing::Witness witness = sharing->witnessOf(op->getResult(0));
  if (witness == Sharing::Witness::Nobody ||
      (witness == Sharing::Witness::Caller && leaveToRuntime(op)))
    return mlir::success();
  return fixChoice(op);
}

LogicalResult Finder::visit(Operation *op) {
  if (isa<ReadStridesOp>(op))
    return fixStrides(op->getOperand(0), LayoutNeed::Identical, op);
  auto view = dyn_cast<AsStridedOp>(op);
  if (view || (isa<StorageOffsetOp>(op) && !isOnlyAsserted(op->getResult(0))))
    return mlir::failure(
        failed(fixStrides(op->getOperand(0), LayoutNeed::Same, op)) ||
        ((!view || view.getOffset()) && failed(fixOffset(op->getOperand(0)))));
  return sharing && mayCopy(op) ? visitEither(op) : mlir::success();
}

mlir::FailureOr<std::vector<LayoutNeed>> prims::secureLayouts(FuncOp function) {
  Finder finder(function);
  if (function
          .walk(
              [&](Operation *op) { return mlir::WalkResult(finder.visit(op)); })
          .wasInterrupted())
    return mlir::failure();
  function.walk([](ReadStridesOp op) { op.erase(); });
  return std::move(finder.needs);
}

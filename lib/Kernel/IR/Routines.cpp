//===- Routines.cpp - What a `call` step can run --------------------------===//

#include "thunderc/Kernel/Routines.h"

using namespace thunderc;
using namespace thunderc::kernel;

static bool suitsSort(ArrayRef<DType> dtypes) {
  return is(dtypes[0], Integers) && dtypes[1] == DType::I64;
}

static bool suitsGemm(ArrayRef<DType> dtypes) {
  return is(dtypes[0], Floats) && dtypes[1] == dtypes[0] &&
         (dtypes[2] == dtypes[0] || dtypes[2] == computeType(dtypes[0]));
}

namespace {
struct Routine {
  llvm::StringLiteral callee;
  /// How many inputs, outputs, sizes and parameters it takes.
  std::array<size_t, 4> counts;
  bool (*takesDtypes)(ArrayRef<DType>);
  /// For each position of its sizes.
  int64_t flops = 0;
  /// The instructions for each element of its first input, if it runs on every
  /// CPU.
  std::optional<double> foldingWork = std::nullopt;
};
} // namespace

static constexpr Routine routines[] = {
    {SortCall::callee,
     {1, 1, 1, 1},
     suitsSort,
     /*flops=*/0,
     /*foldingWork=*/200},
    {gemmCallee, {2, 1, 4, 13}, suitsGemm, /*flops=*/2},
};

static const Routine *routineOf(CallOp op) {
  return std::ranges::find(routines, op.getCallee(), &Routine::callee);
}

mlir::LogicalResult CallOp::verify() {
  const Routine *routine = routineOf(*this);
  if (routine == std::end(routines))
    return emitOpError("names no known routine");
  auto dtypes = llvm::map_to_vector(getOperands(), [](Value buffer) {
    return bufferType(buffer).getDtype();
  });
  if (routine->counts != std::array{getInputs().size(), getOutputs().size(),
                                    getSizes().size(),
                                    getParameters().size()} ||
      !routine->takesDtypes(dtypes))
    return emitOpError(
        "has buffers, sizes or parameters that its routine does not take");
  return mlir::success();
}

StringRef CallOp::getKind() { return getCallee(); }
ArrayRef<Expr> CallOp::getWorkSizes() { return getSizes(); }

Counts<Operation *> CallOp::countFlops() {
  return {{*this, product(getSizes()) * routineOf(*this)->flops}};
}

std::optional<double> CallOp::countFoldingWork() {
  std::optional<double> work = routineOf(*this)->foldingWork;
  if (work)
    *work *=
        static_cast<double>(bufferType(getInputs().front()).getLength().hint());
  return work;
}

StringRef CustomOp::getKind() { return "custom"; }

ArrayRef<Expr> CustomOp::getWorkSizes() { return {}; }

Counts<Operation *> CustomOp::countFlops() { return {}; }

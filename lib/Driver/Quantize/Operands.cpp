//===- Operands.cpp - Constants that products and lookups read ------------===//

#include "Quantize/Operands.h"
#include "Quantize/DerivedWeights.h"
#include "Running/FloatResults.h"
#include "Weights/Prepare.h"

#include "thunderc/Prims/Entry.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/xxhash.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::func::FuncOp;

/// Smaller weights save nothing, and are often the sensitive ones.
static constexpr int64_t minElements = 4096;

static bool isNarrowable(DType dtype) {
  return dtype == DType::F32 || isHalf(dtype);
}

static Source beforeCasts(Value tensor, ArrayRef<Expr> index) {
  Source source = Source::of(tensor, index);
  auto cast = source.tensor.getDefiningOp<ConvertOp>();
  return cast && isNarrowable(dtypeOf(cast.getInput()))
             ? beforeCasts(cast.getInput(), source.index)
             : source;
}

void thunderc::forEachConstantOperand(
    mlir::ModuleOp module,
    function_ref<void(mlir::OpOperand &, Source)> visit) {
  llvm::DenseSet<Value> constants = findConstants(module);
  module.walk([&](Operation *op) {
    if (!isa<DotOp, GatherOp>(op) || constants.contains(op->getResult(0)))
      return;
    for (mlir::OpOperand &operand :
         op->getOpOperands().take_front(isa<DotOp>(op) ? 2 : 1)) {
      Value tensor = operand.get();
      Source source = beforeCasts(tensor, axesOf(sizesOf(tensor)));
      if (constants.contains(source.tensor) && isNarrowable(dtypeOf(tensor)) &&
          typeOf(source.tensor).getNumElements().hint() >= minElements)
        visit(operand, source);
    }
  });
}

/// Adds the ops that compute a constant, each after those that it reads.
static void addSources(Value tensor, llvm::SetVector<Operation *> &ops) {
  Operation *op = tensor.getDefiningOp();
  if (ops.contains(op))
    return;
  for (Value operand : op->getOperands())
    addSources(operand, ops);
  ops.insert(op);
}

/// The largest weight behind a constant. Null for a table that a formula makes
/// from a few values.
static WeightOp findOrigin(Value tensor) {
  constexpr int64_t maxGrowth = 8;
  llvm::SetVector<Operation *> ops;
  addSources(tensor, ops);
  auto size = [](Value value) { return typeOf(value).getNumElements().hint(); };
  WeightOp largest;
  for (Operation *op : ops)
    if (auto weight = dyn_cast<WeightOp>(op);
        weight && (!largest || size(weight) > size(largest)))
      largest = weight;
  return largest && size(largest) * maxGrowth >= size(tensor) ? largest
                                                              : nullptr;
}

bool thunderc::markQuantizedProducts(mlir::ModuleOp module) {
  bool found = false;
  forEachConstantOperand(module,
                         [&](mlir::OpOperand &operand, const Source &source) {
                           auto dot = dyn_cast<DotOp>(operand.getOwner());
                           WeightOp origin = findOrigin(source.tensor);
                           if (dot && origin && is(dtypeOf(origin), Integers))
                             dot.setQuantized(found = true);
                         });
  return found;
}

/// A module whose one entry takes nothing, and returns these constants.
static mlir::OwningOpRef<mlir::ModuleOp> isolate(mlir::Location location,
                                                 ArrayRef<Value> constants) {
  Builder b(location, location.getContext());
  mlir::OwningOpRef<mlir::ModuleOp> side = mlir::ModuleOp::create(b.getLoc());
  b.setInsertionPointToEnd(side->getBody());
  auto function =
      FuncOp::create(b, mainFunctionName, b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  llvm::SetVector<Operation *> ops;
  for (Value constant : constants)
    addSources(constant, ops);
  mlir::IRMapping copies;
  for (Operation *op : ops)
    b.OpBuilder::clone(*op, copies);
  mlir::func::ReturnOp::create(b);
  Signature{.arguments = {.kind = Tree::Kind::Tuple}}.write(function);
  returnAsFloats(function, llvm::map_to_vector(constants, [&](Value constant) {
                   return copies.lookup(constant);
                 }));
  return side;
}

llvm::Error thunderc::precomputeOperands(mlir::ModuleOp module,
                                         WeightMatches &weights) {
  llvm::MapVector<Value, WeightOp> origins;
  forEachConstantOperand(module, [&](mlir::OpOperand &, const Source &source) {
    if (!source.tensor.getDefiningOp<WeightOp>())
      if (WeightOp origin = findOrigin(source.tensor);
          origin && isNarrowable(dtypeOf(origin)))
        origins[source.tensor] = origin;
  });
  if (origins.empty())
    return llvm::Error::success();

  mlir::OwningOpRef<mlir::ModuleOp> side =
      isolate(module.getLoc(), llvm::to_vector(origins.keys()));
  auto program = buildForFloats(*side, baselineCpu, weights);
  if (!program)
    return program.takeError();
  llvm::DenseMap<uint64_t, std::string> names;
  return visitFloats(
      *program, 0, {}, [&](size_t number, ArrayRef<float> values) {
        auto [constant, origin] = origins.begin()[number];
        StringRef bytes = bytesOf(values);
        // Each entry has its own copy of the ops, but all need just one weight.
        std::string &name = names[llvm::hash_combine(
            llvm::xxh3_64bits(bytes), constant.getType().getAsOpaquePointer())];
        if (name.empty()) {
          name = derivedPrefixOf(origin) + std::to_string(number);
          addTensor(weights, name, DType::F32, sizesOf(constant), bytes);
        }
        Builder b(module.getLoc(), module.getContext());
        b.setInsertionPointAfterValue(constant);
        constant.replaceAllUsesWith(
            b.convert(weightOf(b, name, DType::F32, sizesOf(constant)),
                      dtypeOf(constant)));
      });
}

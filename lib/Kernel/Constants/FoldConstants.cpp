//===- FoldConstants.cpp - Splitting off what runs once -------------------===//

#include "Constants/Copies.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Structure.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Runtime/WeightsHeader.h"

#include "mlir/IR/IRMapping.h"

#include <map>

namespace thunderc::kernel {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::func::FuncOp;

namespace {
/// Builds `@prepare`. It takes each step once, however often the program and
/// its aliased twin repeat it.
class Preparation {
public:
  explicit Preparation(mlir::Location location);

  /// Copies a step. `isWhole` says that no other step writes what it writes.
  void take(Operation *step, bool isWhole);
  /// Has the program read its tables from copies that it needs anyway.
  void readFromCopies(mlir::ModuleOp program);
  /// Makes a constant buffer a result, and returns its packed offset.
  int64_t keep(Value buffer);
  mlir::ModuleOp finish();

private:
  Value counterpart(Value buffer);
  Value addArgument(WeightOp weight);

  mlir::ModuleOp module;
  FuncOp function;
  Signature signature;
  /// From the program's buffers to those here.
  mlir::IRMapping buffers;
  /// By a weight's name, or by the values of data.
  llvm::DenseMap<mlir::Attribute, Value> sources;
  /// By the structure and the operands of the step that fills them.
  std::map<std::vector<uintptr_t>, Value> computed;
  llvm::MapVector<Value, int64_t> offsets;
  int64_t end = 0;
};
} // namespace

Preparation::Preparation(mlir::Location location)
    : module(mlir::ModuleOp::create(location, prepareModuleName)) {
  auto b = mlir::OpBuilder::atBlockEnd(module.getBody());
  function =
      FuncOp::create(b, location, mainFunctionName, b.getFunctionType({}, {}));
  function.addEntryBlock();
  signature.arguments.kind = signature.results.kind = Tree::Kind::Tuple;
}

static void addSlot(Signature &signature, Tree &side, StringRef name,
                    prims::TensorType type) {
  side.items.push_back({.kind = Tree::Kind::Tensor,
                        .name = name.str(),
                        .slot = static_cast<unsigned>(signature.slots.size())});
  signature.slots.push_back({.dtype = type.getDtype(),
                             .sizes = Exprs(type.getSizes()),
                             .strides = contiguousStrides(type.getSizes())});
}

Value Preparation::addArgument(WeightOp weight) {
  mlir::Type type =
      weight.getDeclared().value_or(weight.getType().getContent());
  addSlot(signature, signature.arguments, weight.getName(),
          cast<prims::TensorType>(type));
  ++signature.numArgumentSlots;
  return function.front().addArgument(weight.getType(), weight.getLoc());
}

Value Preparation::counterpart(Value buffer) {
  if (Value known = buffers.lookupOrNull(buffer))
    return known;
  Operation *op = buffer.getDefiningOp();
  auto clone = [&] {
    Operation *copy =
        mlir::OpBuilder::atBlockBegin(&function.front()).clone(*op);
    // Here it is computed like any other.
    copy->removeAttr("constant");
    return copy->getResult(0);
  };
  Value own;
  if (isa<AllocOp>(op)) {
    own = clone();
  } else {
    auto weight = dyn_cast<WeightOp>(op);
    Value &source =
        sources[weight ? weight.getNameAttr() : cast<DataOp>(op).getValues()];
    if (!source)
      source = weight ? addArgument(weight) : clone();
    own = source;
  }
  buffers.map(buffer, own);
  return own;
}

void Preparation::take(Operation *step, bool isWhole) {
  SmallVector<Value> touched = buffersOf(step);
  if (isWhole) {
    std::vector<uintptr_t> key = structureOf(step, touched);
    for (Value source : llvm::drop_end(touched))
      key.push_back(reinterpret_cast<uintptr_t>(
          counterpart(source).getAsOpaquePointer()));
    Value &result = computed[key];
    if (result)
      return buffers.map(touched.back(), result);
    result = counterpart(touched.back());
  }
  mlir::IRMapping values;
  for (Value buffer : touched)
    values.map(buffer, counterpart(buffer));
  function.front().push_back(step->clone(values));
}

void Preparation::readFromCopies(mlir::ModuleOp program) {
  llvm::MapVector<Value, SmallVector<Operation *>> readers;
  program.walk([&](Operation *op) {
    for (Value buffer : op->getOperands())
      if (isConstantBuffer(buffer) && !buffer.getDefiningOp<DataOp>())
        readers[counterpart(buffer)].push_back(op);
  });
  for (auto &[table, loads] : readers) {
    if (!mayReadFromCopy(table, loads))
      continue;
    for (const Copy &copy : Copy::allOf(table))
      if (readers.contains(copy.buffer)) {
        for (Operation *load : loads)
          buffers.map(copy.redirect(cast<LoadOp>(load)), copy.buffer);
        break;
      }
  }
}

int64_t Preparation::keep(Value buffer) {
  auto [place, isNew] =
      offsets.try_emplace(counterpart(buffer), runtime::nextWeightOffset(end));
  if (isNew)
    end = place->second + bufferType(buffer).getBytes().hint();
  return place->second;
}

mlir::ModuleOp Preparation::finish() {
  mlir::Block &body = function.front();
  for (Value buffer : llvm::make_first_range(offsets)) {
    Value result = body.addArgument(buffer.getType(), buffer.getLoc());
    addSlot(signature, signature.results, "", bufferType(buffer).getContent());
    if (auto weight = dyn_cast<mlir::BlockArgument>(buffer)) {
      signature.slots.back().viewOf = weight.getArgNumber();
    } else {
      buffer.replaceAllUsesWith(result);
      buffer.getDefiningOp()->erase();
    }
  }
  auto b = mlir::OpBuilder::atBlockEnd(&body);
  mlir::func::ReturnOp::create(b, function.getLoc());
  function.setType(b.getFunctionType(body.getArgumentTypes(), {}));
  signature.write(function);
  return module;
}

namespace {
struct FoldConstants : impl::FoldConstantsBase<FoldConstants> {
  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    if (!module.walk([](WeightOp) { return mlir::WalkResult::interrupt(); })
             .wasInterrupted())
      return;

    SmallVector<std::pair<Operation *, Value>> hoisted;
    llvm::DenseMap<Value, unsigned> writes;
    module.walk([&](Operation *step) {
      if (!fillsConstant(step))
        return;
      Value buffer = Effects(step).writes.front();
      hoisted.emplace_back(step, buffer);
      ++writes[buffer];
    });
    for (Operation *step : llvm::make_first_range(hoisted))
      if (!cast<KernelStep>(step).countFoldingWork() ||
          !llvm::all_of(buffersOf(step), isConstantBuffer)) {
        step->emitOpError(
            "fills a constant buffer, but cannot run at compile time");
        return signalPassFailure();
      }
    Preparation preparation(module.getLoc());
    for (auto [step, buffer] : hoisted) {
      preparation.take(step, writes[buffer] == 1);
      step->erase();
    }

    preparation.readFromCopies(module);

    // In the order of their first use, so that a call reads straight through.
    SmallVector<Operation *> replaced;
    module.walk([&](Operation *op) {
      if (op->getNumResults() == 1 && isConstantBuffer(op->getResult(0))) {
        if (auto data = dyn_cast<DataOp>(op); data && !op->use_empty())
          data.setConstant(false);
        else
          replaced.push_back(op);
      }
      for (Value buffer : op->getOperands()) {
        if (!isConstantBuffer(buffer) || buffer.getDefiningOp<DataOp>())
          continue;
        auto b = mlir::OpBuilder::atBlockBegin(
            &op->getParentOfType<FuncOp>().front());
        buffer.replaceAllUsesWith(PackedOp::create(
            b, buffer.getLoc(), buffer.getType(), preparation.keep(buffer)));
      }
    });
    for (Operation *op : replaced)
      op->erase();
    module.push_back(preparation.finish());
  }
};
} // namespace

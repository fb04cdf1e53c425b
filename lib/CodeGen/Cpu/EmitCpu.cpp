//===- EmitCpu.cpp - A function for each kernel, and one that calls them --===//

#include "Cpu/CpuMath.h"
#include "Cpu/Kernel.h"
#include "Indices.h"

#include "thunderc/CodeGen/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::cpu;
using namespace thunderc::kernel;
using mlir::Type;
namespace LLVM = mlir::LLVM;

/// In the order of ScheduleKind.
static constexpr Expr (*emitters[])(Kernel &) = {
    emitPointwise, emitTranspose,   emitRow,  emitColumn,
    emitRowColumn, emitContraction, emitScan, emitPointwise};

/// Sorting takes some 50 cycles an element, so this many are worth threads.
static constexpr int64_t leastSharedSort = 1024;

namespace {
class ProgramEmitter {
public:
  explicit ProgramEmitter(mlir::ModuleOp module)
      : module(module), b(module.getLoc(), module.getContext()),
        math(module, Machine::read(module)), elements(b, math),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  void emit(mlir::func::FuncOp source);

private:
  struct Compiled {
    LLVM::LLVMFuncOp function;
    Expr tasks;
  };

  Value number(const Expr &expr, unsigned bits = 64) {
    return emitIndex(b, expr, b.getIntegerType(bits), nullptr);
  }
  Value elementOf(Value array, int64_t index) {
    return LLVM::GEPOp::create(b, pointer, pointer, array, number(index));
  }
  LLVM::LLVMFuncOp define(const llvm::Twine &name, Type result,
                          ArrayRef<Type> inputs);
  /// Starts a kernel, and returns the addresses of its buffers.
  LLVM::LLVMFuncOp defineKernel(StringRef kind, size_t buffers,
                                Values &addresses);
  Value callRuntime(StringRef name, Type result, ValueRange arguments);
  Value global(Type type, mlir::Attribute value);

  Compiled compile(NestOp nest, ArrayRef<Value> buffers);
  void launch(const Compiled &kernel, ArrayRef<Value> buffers, bool threads);
  void emit(NestOp nest);
  void emit(ArgsortOp op);
  void emit(CheckOp op);

  mlir::ModuleOp module;
  Builder b;
  CpuMath math;
  ElementEmitter elements;
  Type pointer;
  unsigned symbols = 0;
  /// Kernels by their structure: the layers of a model are compiled once.
  std::map<std::vector<uintptr_t>, Compiled> compiled;

  // Of the function that is being written.
  Value call, arguments;
  llvm::DenseMap<Value, Value> addresses;
};
} // namespace

LLVM::LLVMFuncOp ProgramEmitter::define(const llvm::Twine &name, Type result,
                                        ArrayRef<Type> inputs) {
  b.setInsertionPointToEnd(module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, name.str(), LLVM::LLVMFunctionType::get(result, inputs));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  return function;
}

LLVM::LLVMFuncOp ProgramEmitter::defineKernel(StringRef kind, size_t buffers,
                                              Values &loaded) {
  // The name leads from a profile back to the trace.
  auto place = b.getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  LLVM::LLVMFuncOp function =
      define("kernel" + llvm::Twine(symbols++) + "_" + kind + "_line" +
                 llvm::Twine(place ? place.getLine() : 0),
             b.getType<LLVM::LLVMVoidType>(),
             {pointer, b.getI64Type(), b.getI64Type()});
  function.setLinkage(LLVM::Linkage::Internal);
  for (int64_t k = 0; k < static_cast<int64_t>(buffers); ++k)
    loaded.push_back(LLVM::LoadOp::create(
        b, pointer, elementOf(function.getArgument(0), k)));
  return function;
}

Value ProgramEmitter::callRuntime(StringRef name, Type result,
                                  ValueRange values) {
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    auto top = Builder::atBlockBegin(module.getLoc(), module.getBody());
    function = LLVM::LLVMFuncOp::create(
        top, name,
        LLVM::LLVMFunctionType::get(result ? result
                                           : b.getType<LLVM::LLVMVoidType>(),
                                    llvm::to_vector(values.getTypes())));
  }
  return LLVM::CallOp::create(b, function, values).getResult();
}

Value ProgramEmitter::global(Type type, mlir::Attribute value) {
  auto top = Builder::atBlockBegin(module.getLoc(), module.getBody());
  return LLVM::AddressOfOp::create(
      b, LLVM::GlobalOp::create(top, type, /*isConstant=*/true,
                                LLVM::Linkage::Private,
                                "data" + std::to_string(symbols++), value));
}

/// Equal for nests that differ only in which buffers they are given.
static std::vector<uintptr_t> structureOf(NestOp nest,
                                          ArrayRef<Value> buffers) {
  std::vector<uintptr_t> key;
  auto add = [&](const void *unique) {
    key.push_back(reinterpret_cast<uintptr_t>(unique));
  };
  llvm::DenseMap<Value, uintptr_t> numbers;
  auto declare = [&](Value value) {
    numbers.try_emplace(value, numbers.size());
    add(value.getType().getAsOpaquePointer());
  };
  llvm::for_each(buffers, declare);
  nest->walk([&](Operation *op) {
    add(op->getName().getAsOpaquePointer());
    add(op->getPropertiesAsAttribute().getAsOpaquePointer());
    llvm::for_each(op->getResults(), declare);
    for (Value operand : op->getOperands())
      key.push_back(numbers.at(operand));
  });
  return key;
}

ProgramEmitter::Compiled ProgramEmitter::compile(NestOp nest,
                                                 ArrayRef<Value> buffers) {
  mlir::OpBuilder::InsertionGuard guard(b);
  ScheduleAttr schedule = nest.getScheduleAttr();
  ScheduleKind kind = schedule.getKind();
  Values loaded;
  LLVM::LLVMFuncOp function =
      defineKernel(stringifyScheduleKind(kind), buffers.size(), loaded);
  llvm::DenseMap<Value, Value> pointers;
  for (auto [buffer, address] : llvm::zip_equal(buffers, loaded))
    pointers[buffer] = address;

  Analysis analysis(nest);
  int64_t tileRows = kind == ScheduleKind::Transpose ? schedule.getLanes()
                                                     : schedule.getTile();
  Kernel kernel{b,
                elements,
                analysis,
                schedule,
                Body(b, elements, analysis, std::move(pointers)),
                Loops(b, analysis, schedule, tileRows)};
  Expr tasks = emitters[llvm::to_underlying(kind)](kernel);
  // Streaming stores are not ordered with the barrier that ends a kernel.
  if (llvm::any_of(analysis.stores,
                   [](StoreOp op) { return op.getStreaming(); }))
    LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.x86.sse.sfence"),
                                  {});
  LLVM::ReturnOp::create(b, ValueRange());
  return {function, tasks};
}

void ProgramEmitter::launch(const Compiled &kernel, ArrayRef<Value> buffers,
                            bool threads) {
  for (auto [k, buffer] : llvm::enumerate(buffers))
    LLVM::StoreOp::create(b, addresses.at(buffer),
                          elementOf(arguments, static_cast<int64_t>(k)));
  if (threads && kernel.tasks != 1)
    callRuntime("thunderc_rt_parallel", nullptr,
                {call, LLVM::AddressOfOp::create(b, kernel.function), arguments,
                 number(kernel.tasks)});
  else
    LLVM::CallOp::create(b, kernel.function,
                         {arguments, number(0), number(kernel.tasks)});
}

static SmallVector<Value> buffersOf(Operation *step) {
  Effects effects(step);
  effects.reads.insert_range(effects.writes);
  return llvm::to_vector(effects.reads);
}

void ProgramEmitter::emit(NestOp nest) {
  SmallVector<Value> buffers = buffersOf(nest);
  Compiled &kernel = compiled[structureOf(nest, buffers)];
  if (!kernel.function)
    kernel = compile(nest, buffers);
  launch(kernel, buffers, nest.getScheduleAttr().getThreads() != 0);
}

void ProgramEmitter::emit(ArgsortOp op) {
  const Expr &length = op.getLength().front();
  const Expr &elementCount = op.getKeys().getType().getLength();
  Compiled kernel{.tasks = floorDiv(elementCount, length)};
  {
    mlir::OpBuilder::InsertionGuard guard(b);
    Values loaded;
    kernel.function = defineKernel("sort", 2, loaded);
    callRuntime("thunderc_rt_argsort", nullptr,
                {loaded[0], loaded[1], number(length),
                 number(op.getCount().front()), kernel.function.getArgument(1),
                 kernel.function.getArgument(2)});
    LLVM::ReturnOp::create(b, ValueRange());
  }
  launch(kernel, {op.getKeys(), op.getOrder()},
         elementCount.hint() >= leastSharedSort);
}

void ProgramEmitter::emit(CheckOp op) {
  Value holds = elements.fromStorage(
      LLVM::LoadOp::create(b, b.getI8Type(), addresses.at(op.getHolds())),
      DType::Bool);
  mlir::Region &region = *b.getBlock()->getParent();
  mlir::Block *fails = &region.emplaceBlock(), *passes = &region.emplaceBlock();
  LLVM::CondBrOp::create(b, holds, passes, fails);

  b.setInsertionPointToStart(fails);
  std::string text = op.getMessage().str() + '\0';
  Value message = global(LLVM::LLVMArrayType::get(b.getI8Type(), text.size()),
                         b.getStringAttr(text));
  Value figure =
      LLVM::LoadOp::create(b, b.getI64Type(), addresses.at(op.getFigure()));
  Value kind = number(llvm::to_underlying(op.getKind()), 32);
  LLVM::ReturnOp::create(b, callRuntime("thunderc_rt_fail", b.getI32Type(),
                                        {call, kind, message, figure}));
  b.setInsertionPointToStart(passes);
}

void ProgramEmitter::emit(mlir::func::FuncOp source) {
  b.setLoc(source.getLoc());
  source->remove();
  mlir::OwningOpRef<mlir::func::FuncOp> owner = source;
  LLVM::LLVMFuncOp function =
      define(source.getName(), b.getI32Type(), {pointer, pointer, pointer});
  Value slots = function.getArgument(0), workspace = function.getArgument(1);
  call = function.getArgument(2);
  size_t most = 0;
  for (Operation &step : source.getOps())
    most = std::max(most, buffersOf(&step).size());
  arguments = LLVM::AllocaOp::create(b, pointer, pointer,
                                     number(static_cast<int64_t>(most)));
  for (mlir::BlockArgument slot : source.getArguments())
    addresses[slot] =
        LLVM::LoadOp::create(b, pointer, elementOf(slots, slot.getArgNumber()));

  for (Operation &step : source.getOps()) {
    b.setLoc(step.getLoc());
    llvm::TypeSwitch<Operation *>(&step)
        .Case<NestOp, ArgsortOp, CheckOp>([&](auto op) { emit(op); })
        .Case([&](AllocOp op) {
          addresses[op] = LLVM::GEPOp::create(
              b, pointer, b.getI8Type(), workspace,
              number(op.getOffset().value_or(Expr()).front()));
        })
        .Case([&](DataOp op) {
          auto values = cast<mlir::DenseArrayAttr>(op.getValues());
          auto type = mlir::RankedTensorType::get(values.size(),
                                                  values.getElementType());
          addresses[op] = global(
              LLVM::LLVMArrayType::get(values.getElementType(), values.size()),
              mlir::DenseElementsAttr::getFromRawBuffer(type,
                                                        values.getRawData()));
        })
        .Case([&](SyncOp op) {
          unsigned slot =
              cast<mlir::BlockArgument>(op.getArgument()).getArgNumber();
          callRuntime("thunderc_rt_sync", nullptr, {call, number(slot)});
        });
  }
  LLVM::ReturnOp::create(b, number(0, 32));
}

namespace {
struct EmitCpu
    : mlir::PassWrapper<EmitCpu, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmitCpu)

  StringRef getArgument() const override { return "emit-cpu"; }
  StringRef getDescription() const override {
    return "Writes scheduled kernels as loops over the CPU's vectors";
  }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<mlir::arith::ArithDialect, LLVM::LLVMDialect,
                    mlir::math::MathDialect, mlir::scf::SCFDialect,
                    mlir::vector::VectorDialect>();
  }

  void runOnOperation() override {
    auto unready = getOperation().walk([](Operation *op) -> mlir::WalkResult {
      if (auto nest = dyn_cast<NestOp>(op); nest && !nest.getScheduleAttr())
        return op->emitError("this kernel has no schedule");
      if (auto alloc = dyn_cast<AllocOp>(op);
          alloc && !alloc.getOffset() && !op->use_empty())
        return op->emitError("this buffer has no place in the workspace");
      return mlir::success();
    });
    if (unready.wasInterrupted())
      return signalPassFailure();
    ProgramEmitter emitter(getOperation());
    for (auto function :
         llvm::to_vector(getOperation().getOps<mlir::func::FuncOp>()))
      emitter.emit(function);
  }
};
} // namespace

std::unique_ptr<mlir::Pass> thunderc::createEmitCpu() {
  return std::make_unique<EmitCpu>();
}

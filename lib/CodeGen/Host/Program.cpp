//===- Program.cpp - The function that calls the kernels ------------------===//

#include "Host/Program.h"
#include "Loops/Indices.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Structure.h"
#include "thunderc/Kernel/Summary.h"
#include "thunderc/Kernel/Version.h"
#include "thunderc/Prims/Entry.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
using mlir::LogicalResult;
using mlir::Type;
namespace LLVM = mlir::LLVM;

void ProgramEmitter::addDialects(mlir::DialectRegistry &registry) {
  registry.insert<mlir::arith::ArithDialect, LLVM::LLVMDialect,
                  mlir::math::MathDialect, mlir::scf::SCFDialect,
                  mlir::vector::VectorDialect>();
}

Value ProgramEmitter::number(const Expr &expr, unsigned bits) {
  return emitIndex(b, expr, b.getIntegerType(bits), nullptr);
}

Value ProgramEmitter::elementOf(Value array, int64_t index) {
  return LLVM::GEPOp::create(b, pointer, pointer, array, number(index));
}

Value ProgramEmitter::offsetBy(Value address, const Expr &bytes) {
  return advance(b, address, b.getI8Type(), number(bytes));
}

void ProgramEmitter::fill(Value array, ValueRange values) {
  for (int64_t k = 0; k < std::ssize(values); ++k)
    LLVM::StoreOp::create(b, values[k], elementOf(array, k));
}

Value ProgramEmitter::addressOf(Value buffer) {
  if (Value known = addresses.lookup(buffer))
    return known;
  if (auto alloc = buffer.getDefiningOp<AllocOp>())
    return offsetBy(workspace, alloc.getOffset()->front());
  if (auto packed = buffer.getDefiningOp<PackedOp>())
    return offsetBy(weights, static_cast<int64_t>(packed.getOffset()));
  if (auto subview = buffer.getDefiningOp<SubviewOp>())
    return offsetBy(addressOf(subview.getBuffer()),
                    subview.getStart().front() *
                        info(subview.getType().getDtype()).bytes);
  return LLVM::LoadOp::create(
      b, pointer,
      elementOf(slots, cast<mlir::BlockArgument>(buffer).getArgNumber()));
}

static LLVM::LLVMFuncOp define(Builder &b, mlir::Block &parent,
                               const llvm::Twine &name, Type result,
                               ArrayRef<Type> inputs) {
  b.setInsertionPointToEnd(&parent);
  auto function = LLVM::LLVMFuncOp::create(
      b, name.str(), LLVM::LLVMFunctionType::get(result, inputs));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  return function;
}

LLVM::LLVMFuncOp ProgramEmitter::defineKernel(mlir::Block &parent,
                                              StringRef kind,
                                              ArrayRef<Type> inputs) {
  std::string name = ("kernel_" + kind + "_" + describeWork(currentStep)).str();
  if (unsigned version = ++kernelsByName[name]; version > 1)
    name += "_v" + std::to_string(version);
  return define(b, parent, name, b.getType<LLVM::LLVMVoidType>(), inputs);
}

int64_t ProgramEmitter::pass(Value array, const Compiled &kernel,
                             ValueRange given) {
  Values values = given;
  passSymbols(kernel.function, values);
  fill(array, values);
  return std::ssize(values);
}

void ProgramEmitter::start(const Compiled &kernel, ValueRange values) {
  launch(kernel, pass(arguments, kernel, values));
}

Value ProgramEmitter::callRuntime(StringRef name, Type result,
                                  ValueRange values) {
  auto function = LLVM::lookupOrCreateFn(
      b, module, name, llvm::to_vector(values.getTypes()),
      result ? result : b.getType<LLVM::LLVMVoidType>());
  return LLVM::CallOp::create(b, *function, values).getResult();
}

Value ProgramEmitter::global(Type type, mlir::Attribute value) {
  // At the end, where no search for a declaration has to pass it.
  auto end = Builder::atBlockEnd(module.getLoc(), module.getBody());
  return LLVM::AddressOfOp::create(
      b, LLVM::GlobalOp::create(end, type, /*isConstant=*/true,
                                LLVM::Linkage::Private,
                                "data" + std::to_string(symbols++), value));
}

Value ProgramEmitter::text(StringRef bytes) {
  return global(LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
                b.getStringAttr(bytes));
}

ProgramEmitter::Compiled ProgramEmitter::kernelFor(Operation *step,
                                                   Values &pointers) {
  currentStep = step;
  SmallVector<Value> buffers = buffersOf(step);
  Compiled &kernel = compiled[structureOf(step, buffers)];
  if (!kernel.function) {
    mlir::OpBuilder::InsertionGuard guard(b);
    kernel = compile(step, buffers);
    kernel.positions = product(sizesOfWork(step));
    if (!isa<LaunchOp>(step))
      kernel.tasks *= hasSizes(step);
  }
  Compiled version = kernel;
  version.tasks *= Version::of(step).runs;
  for (Value buffer : buffers)
    pointers.push_back(addressOf(buffer));
  return version;
}

void ProgramEmitter::startKernel(Operation *step) {
  Values pointers;
  Compiled kernel = kernelFor(step, pointers);
  start(kernel, pointers);
}

void ProgramEmitter::emit(DataOp op) {
  auto values = cast<mlir::DenseArrayAttr>(op.getValues());
  auto type =
      mlir::RankedTensorType::get(values.size(), values.getElementType());
  Value host = global(
      LLVM::LLVMArrayType::get(values.getElementType(), values.size()),
      mlir::DenseElementsAttr::getFromRawBuffer(type, values.getRawData()));
  addresses[op] =
      constantData(host, static_cast<int64_t>(values.getRawData().size()));
}

void ProgramEmitter::check(CheckOp op) {
  returnUnless(isSet(op.getHolds()), [&] {
    Value message = text(op.getMessage().str() + '\0');
    Value reported =
        LLVM::LoadOp::create(b, b.getI64Type(), readable(op.getCulprit()));
    Value kind = number(llvm::to_underlying(op.getKind()), 32);
    return callRuntime("thunderc_rt_fail", b.getI32Type(),
                       {call, kind, message, reported});
  });
}

void ProgramEmitter::startTogether(LaunchOp op) { startKernel(op); }

LogicalResult ProgramEmitter::emit(LaunchOp op) {
  // An observer times each nest by itself.
  if (op.getBody()->front().hasAttr(profileAttribute))
    return emit(*op.getBody());
  startTogether(op);
  return mlir::success();
}

LogicalResult ProgramEmitter::emit(mlir::Block &steps) {
  // Allocating registers takes quadratic time in the calls of one block.
  constexpr size_t stepsPerBlock = 128;
  size_t count = 0;
  for (Operation &step : steps) {
    b.setLoc(step.getLoc());
    if (++count % stepsPerBlock == 0) {
      mlir::Block *next = newBlock();
      LLVM::BrOp::create(b, next);
      b.setInsertionPointToStart(next);
    }

    if (auto alloc = dyn_cast<AllocOp>(step);
        alloc && !alloc.getOffset() && !step.use_empty())
      return step.emitError("this buffer has no place in the workspace");
    if (isa<WeightOp>(step))
      return step.emitError("this weight has not been packed");
    reserve(step);
    currentStep = &step;
    notify(step, /*hasEnded=*/false);
    if (auto custom = dyn_cast<CustomOp>(step))
      emit(custom);
    else if (auto kernel = dyn_cast<KernelStep>(step);
             kernel && !emitStep(kernel))
      return step.emitError(
          "this kernel has no schedule, or no routine, for the target");
    if (auto branch = dyn_cast<IfOp>(step); branch && failed(emit(branch)))
      return mlir::failure();
    if (auto loop = dyn_cast<RepeatOp>(step); loop && failed(emit(loop)))
      return mlir::failure();
    if (auto group = dyn_cast<LaunchOp>(step); group && failed(emit(group)))
      return mlir::failure();
    llvm::TypeSwitch<Operation *>(&step)
        .Case([&](DataOp op) { emit(op); })
        .Case([&](CheckOp op) { check(op); })
        .Case([&](BindOp op) { bind(op.getValue(), op.getSymbol().front()); })
        .Case([&](SyncOp op) {
          unsigned slot =
              cast<mlir::BlockArgument>(op.getArgument()).getArgNumber();
          callRuntime("thunderc_rt_sync", nullptr, {call, number(slot)});
        });
    notify(step, /*hasEnded=*/true);
  }
  return mlir::success();
}

int64_t ProgramEmitter::countWords(mlir::func::FuncOp source) const {
  // A step of a kind not named below passes at most this many values.
  int64_t most = 16;
  source.walk([&](Operation *step) {
    if (auto custom = dyn_cast<CustomOp>(step))
      most = std::max(most, countWords(custom));
    else if (isa<AttentionOp>(step))
      most = std::max<int64_t>(
          most, step->getNumOperands() +
                    llvm::range_size(step->getRegion(0).getOps<LoadOp>()));
    else if (isa<NestOp>(step))
      most = std::max(most, std::ssize(buffersOf(step)));
  });
  source.walk([&](LaunchOp launch) {
    int64_t words = 0;
    for (NestOp nest : launch.getBody()->getOps<NestOp>())
      words +=
          wordsPerJob + std::ssize(buffersOf(nest)) + std::ssize(sizes.symbols);
    most = std::max(most, words);
  });
  return most;
}

LogicalResult ProgramEmitter::emit(mlir::func::FuncOp source) {
  b.setLoc(source.getLoc());
  LLVM::LLVMFuncOp function =
      define(b, *module.getBody(), source.getName(), b.getI32Type(),
             {pointer, pointer, pointer});
  function->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  CodeInfo code = CodeInfo::of(source);
  source.walk([&](RepeatOp) { code.hasLoop = true; });
  source.walk([&](BindOp op) { code.isRandom |= !op.getValue(); });
  code.write(function);
  sizes = SizeTable::of(source);
  slots = function.getArgument(0);
  workspace = function.getArgument(1);
  call = function.getArgument(2);
  int64_t most = countWords(source);
  arguments = LLVM::AllocaOp::create(b, pointer, pointer,
                                     number(most + std::ssize(sizes.symbols)));
  if (!sizes.symbols.empty())
    symbolValues = callRuntime("thunderc_rt_symbols", pointer, call);
  addresses.clear();
  reserved.clear();
  blocks.clear();
  if (!source.getOps<PackedOp>().empty())
    weights = callRuntime("thunderc_rt_weights", pointer, call);

  if (failed(emit(source.front())))
    return mlir::failure();
  LLVM::ReturnOp::create(b, number(0, 32));
  source.erase();
  return finishSizes(function);
}

LogicalResult ProgramEmitter::run() {
  for (auto function : llvm::to_vector(module.getOps<mlir::func::FuncOp>()))
    if (failed(emit(function)))
      return mlir::failure();
  return mlir::success();
}

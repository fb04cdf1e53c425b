//===- EmitCuda.cpp - Kernels as device code that the host launches -------===//

#include "Cuda/Checks.h"
#include "Cuda/Launch.h"
#include "Cuda/Sort.h"
#include "Host/Program.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Summary.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

namespace {
class CudaProgram final : public ProgramEmitter {
public:
  explicit CudaProgram(mlir::ModuleOp module)
      : ProgramEmitter(module), device(module), elements(b, device) {}

private:
  void finish(LLVM::LLVMFuncOp function, int64_t threads);
  Compiled compile(Operation *step, ArrayRef<Value> buffers) override;
  bool emitStep(KernelStep step) override;
  void launch(const Compiled &kernel, int64_t count) override;
  Value addParameter(LLVM::LLVMFuncOp kernel, int64_t count) override {
    // insertArgument fails on a function that returns nothing.
    Value parameter = kernel.front().addArgument(b.getI64Type(), b.getLoc());
    kernel.setFunctionType(LLVM::LLVMFunctionType::get(
        kernel.getFunctionType().getReturnType(),
        llvm::to_vector(kernel.front().getArgumentTypes())));
    if (mlir::ArrayAttr known = kernel.getArgAttrsAttr()) {
      SmallVector<mlir::Attribute> all(known.getValue());
      all.push_back(b.getDictionaryAttr({}));
      kernel.setArgAttrsAttr(b.getArrayAttr(all));
    }
    return parameter;
  }
  void sort(const SortCall &sort);
  void multiply(CallOp op);
  void check(CheckOp op) override;
  void report(ArrayRef<CheckOp> checks);
  Value readable(Value buffer) override;
  Value constantData(Value host, int64_t bytes) override;

  Device device;
  ElementEmitter elements;
  /// The runtime knows kernels by their order in the device module.
  llvm::DenseMap<Operation *, int64_t> numbers;
  int64_t constants = 0;
  /// The kernel that reports so many checks.
  llvm::DenseMap<size_t, LLVM::LLVMFuncOp> verdicts;
  std::map<SortKernel, LLVM::LLVMFuncOp> sortKernels;
};
} // namespace

void CudaProgram::finish(LLVM::LLVMFuncOp function, int64_t threads) {
  LLVM::ReturnOp::create(b, ValueRange());
  Device::markKernel(function, threads);
  numbers.try_emplace(function, numbers.size());
}

CudaProgram::Compiled CudaProgram::compile(Operation *step,
                                           ArrayRef<Value> buffers) {
  LLVM::LLVMFuncOp function =
      defineKernel(device.body(), kindOf(step),
                   SmallVector<mlir::Type>(buffers.size(), pointer));
  Grid grid = emitLaunch(b, device, elements, step, function, buffers);
  finish(function, grid.threads);
  return {.function = function,
          .tasks = grid.blocks,
          .threads = grid.threads,
          .sharedBytes = device.dynamicBytesOf(function)};
}

bool CudaProgram::emitStep(KernelStep step) {
  if (isa_and_present<GpuSchedule, GpuAttentionAttr>(step->getAttr("schedule")))
    startKernel(step);
  else if (step.getKind() == SortCall::callee)
    sort(SortCall(cast<CallOp>(*step)));
  else if (step.getKind() == gemmCallee)
    multiply(cast<CallOp>(*step));
  else
    return false;
  return true;
}

void CudaProgram::launch(const Compiled &kernel, int64_t count) {
  callRuntime("thunderc_rt_cuda_launch", nullptr,
              {call, number(numbers.at(kernel.function), 32),
               number(kernel.tasks), number(kernel.threads, 32),
               number(kernel.sharedBytes, 32), arguments, number(count, 32)});
}

void CudaProgram::sort(const SortCall &sort) {
  int64_t held = 0;
  for (const SortKernel &kernel : sortKernelsFor(sort)) {
    LLVM::LLVMFuncOp &function = sortKernels[kernel];
    if (!function) {
      mlir::OpBuilder::InsertionGuard guard(b);
      function = defineKernel(device.body(), kernel.name(), sortParameters(b));
      emitSortKernel(b, device, kernel);
      emitWait(b, device, function);
      finish(function, gpu_sort::threads);
    }
    LLVM::StoreOp::create(b, number(numbers.at(function)),
                          elementOf(arguments, kernel.kind));
    if (kernel.kind == gpu_sort::Network)
      held = kernel.held;
  }
  BufferType keys = bufferType(sort.keys);
  callRuntime("thunderc_rt_cuda_sort", nullptr,
              {call, arguments, number(held), addressOf(sort.keys),
               number(info(keys.getDtype()).bytes), addressOf(sort.order),
               number(keys.getLength()), number(sort.length),
               number(sort.count)});
}

void CudaProgram::multiply(CallOp op) {
  // In the order of the runtime's numbers for them.
  static constexpr DType dtypes[] = {DType::F32, DType::F64, DType::F16,
                                     DType::BF16};
  auto numberOf = [](Value buffer) {
    return llvm::find(dtypes, bufferType(buffer).getDtype()) - dtypes;
  };
  Exprs shape{numberOf(op.getInputs().front()),
              numberOf(op.getOutputs().front()), op.getParameters().back()};
  llvm::append_range(shape, op.getSizes());
  Values values{call, arguments};
  for (auto [k, buffer] : llvm::enumerate(op.getOperands())) {
    ArrayRef<Expr> place = op.getParameters().slice(4 * k, 4);
    llvm::append_range(shape, place.drop_back());
    values.push_back(
        offsetBy(addressOf(buffer),
                 place.back() * info(bufferType(buffer).getDtype()).bytes));
  }
  fill(arguments, llvm::map_to_vector(
                      shape, [&](const Expr &size) { return number(size); }));
  module->setAttr(usesBlasAttribute, b.getUnitAttr());
  callRuntime("thunderc_rt_cuda_gemm", nullptr, values);
}

void CudaProgram::check(CheckOp op) {
  if (!asDeferredCheck(op))
    return ProgramEmitter::check(op);
  SmallVector<CheckOp> checks = checksEndingAt(op);
  for (size_t first = 0; first < checks.size(); first += maxChecksPerLaunch)
    report(ArrayRef(checks).drop_front(first).take_front(maxChecksPerLaunch));
}

void CudaProgram::report(ArrayRef<CheckOp> checks) {
  LLVM::LLVMFuncOp &kernel = verdicts[checks.size()];
  Value values;
  {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(arguments);
    values = LLVM::AllocaOp::create(b, pointer, pointer,
                                    number(2 + 3 * std::ssize(checks)));
    if (!kernel) {
      kernel = emitVerdict(b, device, checks.size());
      finish(kernel, /*threads=*/1);
    }
  }
  int64_t count = 2;
  for (CheckOp op : checks) {
    Value message =
        text(static_cast<char>(op.getKind()) + op.getMessage().str() + '\0');
    for (Value value :
         {addressOf(op.getHolds()), addressOf(op.getCulprit()), message})
      LLVM::StoreOp::create(b, value, elementOf(values, count++));
  }
  callRuntime(
      "thunderc_rt_cuda_check", nullptr,
      {call, number(numbers.at(kernel), 32), values, number(count, 32)});
}

Value CudaProgram::readable(Value buffer) {
  if (auto packed = buffer.getDefiningOp<PackedOp>())
    return offsetBy(callRuntime("thunderc_rt_host_weights", pointer, call),
                    static_cast<int64_t>(packed.getOffset()));
  Value status =
      callRuntime("thunderc_rt_cuda_fetch", b.getI32Type(),
                  {call, arguments, addressOf(buffer),
                   number(info(bufferType(buffer).getDtype()).bytes)});
  returnUnless(
      LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, status, number(0, 32)),
      [&] { return status; });
  return arguments;
}

Value CudaProgram::constantData(Value host, int64_t bytes) {
  module->setAttr(numConstantsAttribute, b.getI64IntegerAttr(constants + 1));
  return callRuntime("thunderc_rt_cuda_constant", pointer,
                     {call, number(constants++, 32), host, number(bytes)});
}

namespace thunderc {
#define GEN_PASS_DEF_EMITCUDA
#include "thunderc/CodeGen/Passes.h.inc"
} // namespace thunderc

namespace {
struct EmitCuda : thunderc::impl::EmitCudaBase<EmitCuda> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    ProgramEmitter::addDialects(registry);
    Device::addDialects(registry);
  }
  void runOnOperation() override {
    if (failed(CudaProgram(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace

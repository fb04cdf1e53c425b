//===- EmitCpu.cpp - Kernels as functions that threads call ---------------===//

#include "Cpu/Attention/Task.h"
#include "Cpu/CpuKernel.h"
#include "Host/Program.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Routines.h"
#include "thunderc/Kernel/Structure.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

/// Sorting takes some 50 cycles an element, so this many are worth threads.
static constexpr int64_t minParallelSort = 1024;
/// All threads work on one row if it has so many keys for each row that there
/// is. Then few long rows do not leave them idle.
static constexpr int64_t minKeysPerSharedRow = 32 << 10;

static Expr emitLoops(CpuKernel &k) {
  return llvm::TypeSwitch<mlir::Attribute, Expr>(k.schedule)
      .Case([&](CpuPointwiseAttr) { return emitPointwise(k); })
      .Case([&](CpuTransposeAttr) { return emitTranspose(k); })
      .Case([&](CpuRowAttr row) {
        return row.getTileAxis() < 0 ? emitRow(k) : emitShortRows(k);
      })
      // With its sums in registers, that is a vector of rows at a time.
      .Case([&](CpuColumnAttr) { return emitRow(k); })
      .Case([&](CpuBlockedColumnAttr) { return emitBlockedColumn(k); })
      .Case([&](CpuRowColumnAttr) { return emitRowColumn(k); })
      .Case([&](CpuContractionAttr) { return emitContraction(k); })
      .Case([&](CpuScanAttr) { return emitScan(k); })
      .Case([&](CpuScatterAttr) { return emitScatter(k); });
}

namespace {
class CpuProgram final : public ProgramEmitter {
public:
  explicit CpuProgram(mlir::ModuleOp module)
      : ProgramEmitter(module), instructions(CpuInstructions::of(module)),
        elements(b, *instructions) {}

private:
  LLVM::LLVMFuncOp define(StringRef kind);
  Value argument(LLVM::LLVMFuncOp function, int64_t k) {
    return LLVM::LoadOp::create(b, pointer,
                                elementOf(function.getArgument(0), k));
  }
  Compiled compile(Operation *step, ArrayRef<Value> buffers) override;
  void launch(const Compiled &kernel, int64_t count) override;
  Value addParameter(LLVM::LLVMFuncOp kernel, int64_t count) override {
    return LLVM::LoadOp::create(b, b.getI64Type(),
                                elementOf(kernel.getArgument(0), count));
  }
  bool emitStep(KernelStep step) override;
  void startTogether(LaunchOp op) override;
  void sort(const SortCall &sort);
  void attend(AttentionOp op);

  std::unique_ptr<CpuInstructions> instructions;
  ElementEmitter elements;
  /// By the step's structure, and whether it is for few rows.
  std::map<std::pair<std::vector<uintptr_t>, bool>, Compiled> attentions;
};
} // namespace

LLVM::LLVMFuncOp CpuProgram::define(StringRef kind) {
  LLVM::LLVMFuncOp function = defineKernel(
      *module.getBody(), kind, {pointer, b.getI64Type(), b.getI64Type()});
  function.setLinkage(LLVM::Linkage::Internal);
  return function;
}

CpuProgram::Compiled CpuProgram::compile(Operation *step,
                                         ArrayRef<Value> buffers) {
  auto nest = cast<NestOp>(step);
  Schedule schedule = nest.getScheduleAttr();
  LLVM::LLVMFuncOp function = define(schedule.getKind());
  llvm::DenseMap<Value, Value> pointers;
  for (auto [k, buffer] : llvm::enumerate(buffers))
    pointers[buffer] = argument(function, static_cast<int64_t>(k));

  Analysis analysis(nest);
  CpuKernel kernel(
      *instructions, b, elements, analysis, schedule,
      Body(elements, analysis, std::move(pointers), /*alignment=*/1),
      Loops(b, analysis, schedule,
            /*maySplit=*/!isa<CpuContractionAttr>(schedule)));
  Expr tasks = emitLoops(kernel);
  if (llvm::any_of(analysis.stores,
                   [](StoreOp op) { return op.getStreaming().has_value(); }))
    instructions->fenceStreamingStores(b);
  LLVM::ReturnOp::create(b, ValueRange());
  return {function, tasks, kernel.cpuSchedule.getParallelFrom()};
}

/// The jobs come first in `arguments`, and then the values of each.
void CpuProgram::startTogether(LaunchOp op) {
  auto nests = llvm::to_vector(op.getBody()->getOps<NestOp>());
  Value job = arguments,
        values = elementOf(arguments, wordsPerJob * std::ssize(nests));
  for (NestOp nest : nests) {
    Values pointers;
    Compiled kernel = kernelFor(nest, pointers);
    int64_t count = pass(values, kernel, pointers);
    Value tasks = number(kernel.tasks);
    fill(job, {LLVM::AddressOfOp::create(b, kernel.function), values, tasks});
    job = elementOf(job, wordsPerJob);
    values = elementOf(values, count);
  }
  callRuntime("thunderc_rt_side_by_side", nullptr,
              {call, arguments, number(std::ssize(nests))});
}

void CpuProgram::launch(const Compiled &kernel, int64_t count) {
  Value tasks = number(kernel.tasks);
  auto shared = [&] {
    callRuntime("thunderc_rt_parallel", nullptr,
                {call, LLVM::AddressOfOp::create(b, kernel.function), arguments,
                 tasks});
  };
  auto alone = [&] {
    auto run = [&](bool runs) {
      if (runs)
        LLVM::CallOp::create(b, kernel.function, {arguments, number(0), tasks});
    };
    // A kernel of one task does not look at its range.
    if (kernel.tasks.isConstant())
      return run(true);
    branch(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::sgt, tasks, number(0)),
           run);
  };
  if (kernel.threads == 0 || kernel.tasks == 1)
    return alone();
  if (kernel.threads == 1)
    return shared();
  branch(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::sge,
                              number(kernel.positions), number(kernel.threads)),
         [&](bool isLarge) { isLarge ? shared() : alone(); });
}

bool CpuProgram::emitStep(KernelStep step) {
  if (auto nest = dyn_cast<NestOp>(*step);
      nest && isa_and_present<CpuSchedule>(nest.getScheduleAttr()))
    startKernel(nest);
  else if (auto op = dyn_cast<AttentionOp>(*step); op && op.getCpuSchedule())
    attend(op);
  else if (step.getKind() == SortCall::callee)
    sort(SortCall(cast<CallOp>(*step)));
  else
    return false;
  return true;
}

void CpuProgram::sort(const SortCall &sort) {
  const Expr &length = sort.length;
  const Expr &total = bufferType(sort.keys).getLength();
  Expr rows = floorDiv(total, length) * min(max(length, 0), 1);
  Expr longRows =
      rows * min(max(floorDiv(length, minKeysPerSharedRow) - rows + 1, 0), 1);
  std::string bits =
      std::to_string(8 * info(bufferType(sort.keys).getDtype()).bytes);
  if (longRows != 0 && !provablyLess(length, minKeysPerSharedRow))
    callRuntime("thunderc_rt_argsort_long" + bits, nullptr,
                {call, addressOf(sort.keys), addressOf(sort.order),
                 number(length), number(sort.count), number(longRows)});
  if (rows == longRows)
    return;
  Compiled kernel{.tasks = rows - longRows,
                  .threads = total.isConstant()
                                 ? total.hint() >= minParallelSort
                                 : minParallelSort,
                  .positions = total};
  {
    mlir::OpBuilder::InsertionGuard guard(b);
    LLVM::LLVMFuncOp function = kernel.function = define("sort");
    callRuntime("thunderc_rt_argsort" + bits, nullptr,
                {argument(function, 0), argument(function, 1), number(length),
                 number(sort.count), function.getArgument(1),
                 function.getArgument(2)});
    LLVM::ReturnOp::create(b, ValueRange());
  }
  start(kernel, {addressOf(sort.keys), addressOf(sort.order)});
}

void CpuProgram::attend(AttentionOp op) {
  // Constant offsets go into the addresses, so that the layers of one cache
  // share a kernel.
  Values buffers = llvm::map_to_vector(
      buffersInOrder(op), [&](Value buffer) { return addressOf(buffer); });
  Exprs indices(op.getMap().getIndices());
  for (int k = 0; k < AttentionOp::Mask + (op.getMask() ? 1 : 0); ++k) {
    int64_t offset = indices[k].constantTerm();
    DType dtype = bufferType(op->getOperand(k)).getDtype();
    indices[k] += -offset;
    buffers[k] =
        advance(b, buffers[k], elements.storageType(dtype), number(offset));
  }
  op.setMapAttr(prims::IndexMapAttr::get(b.getContext(), op.getMap().getSizes(),
                                         indices));

  // With a symbolic length both kernels start, and one of them has no tasks.
  int64_t few = op.getCpuSchedule().getFewRows();
  Expr hasMany = min(max(op.sizeOf(AttentionOp::Row) - few, 0), 1);
  for (bool isFew : {true, false}) {
    Expr serves = isFew ? 1 - hasMany : hasMany;
    if (serves == 0)
      continue;
    Compiled &kernel = attentions[{structureOf(op, buffersInOrder(op)), isFew}];
    if (!kernel.function) {
      mlir::OpBuilder::InsertionGuard guard(b);
      kernel.function = define(isFew ? "attention_few" : "attention");
      Values pointers;
      for (int64_t k : llvm::seq(std::ssize(buffers)))
        pointers.push_back(argument(kernel.function, k));
      AttentionTask task(b, *instructions, op, pointers);
      kernel.tasks = serves * (isFew ? emitFewRows(task) : emitManyRows(task));
      kernel.threads = op.getCpuSchedule().getParallelFrom();
      kernel.positions = op.work(isFew);
      LLVM::ReturnOp::create(b, ValueRange());
    }
    start(kernel, buffers);
  }
}

namespace thunderc {
#define GEN_PASS_DEF_EMITCPU
#include "thunderc/CodeGen/Passes.h.inc"
} // namespace thunderc

namespace {
struct EmitCpu : thunderc::impl::EmitCpuBase<EmitCpu> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    ProgramEmitter::addDialects(registry);
  }
  void runOnOperation() override {
    if (failed(CpuProgram(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace

//===- Launch.cpp - The body of one kernel function -----------------------===//

#include "Cuda/Launch.h"
#include "Cuda/CudaKernel.h"
#include "Cuda/TensorCores/AttentionBlock.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Summary.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

namespace {
class LaunchEmitter {
public:
  LaunchEmitter(Builder &b, Device &device, ElementEmitter &elements)
      : b(b), ptx(b, device), elements(elements) {}

  Grid emit(Operation *step);

  llvm::DenseMap<Value, Value> pointers;

private:
  Lanes number(const Expr &expr) {
    return ptx.wrap(emitIndex(b, expr, b.getI64Type(), nullptr));
  }
  Lanes blockIndex() {
    return ptx.wrap(Device::blockIndex(b)).resize(64, /*isSigned=*/false);
  }
  Expr emitNest(NestOp nest, Value block);
  void emitPrologue(NestOp nest);

  Builder &b;
  Ptx ptx;
  ElementEmitter &elements;
};
} // namespace

static Expr emitLoops(CudaKernel &k) {
  return llvm::TypeSwitch<mlir::Attribute, Expr>(k.schedule)
      .Case<GpuPointwiseAttr, GpuScatterAttr>(
          [&](auto) { return emitPointwise(k); })
      .Case([&](GpuTransposeAttr) { return emitTranspose(k); })
      .Case<GpuRowAttr, GpuColumnAttr>([&](auto) { return emitRow(k); })
      .Case([&](GpuRowColumnAttr) { return emitRowColumn(k); })
      .Case([&](GpuTensorCoreAttr) { return emitTensorCores(k); })
      .Case([&](GpuScanAttr) { return emitTeamScan(k); });
}

static int64_t threadsOf(NestOp nest) {
  return cast<GpuSchedule>(nest.getScheduleAttr()).getThreads();
}

Expr LaunchEmitter::emitNest(NestOp nest, Value block) {
  Schedule schedule = nest.getScheduleAttr();
  Analysis analysis(nest);
  // Threads that share a barrier must share a copy of the code, and steps that
  // go together must not be in branches.
  bool maySplit = isa<GpuPointwiseAttr>(schedule) &&
                  cast<GpuSchedule>(schedule).getUnroll() == 1;
  CudaKernel kernel(b, elements, analysis, schedule,
                    Body(elements, analysis, pointers, kernel::gpuVectorBytes),
                    Loops(b, analysis, schedule, maySplit), ptx.device, block);
  // A repeated store to shared memory is a race, if a harmless one.
  auto launch = dyn_cast<LaunchOp>(nest->getParentOp());
  if (launch && launch.getPrologue() && !nest->getPrevNode())
    kernel.mayRepeat = false;
  return emitLoops(kernel);
}

/// Each block runs all of the nest's blocks one after the other, into its
/// shared memory.
void LaunchEmitter::emitPrologue(NestOp nest) {
  int64_t bytes = 0;
  for (Value buffer : Effects(nest).writes) {
    int64_t start = bytes;
    bytes += llvm::alignTo(bufferType(buffer).getBytes().hint(), chunkBytes);
    Value memory = ptx.device.dynamicShared(b, bytes);
    pointers[buffer] = advance(b, memory, b.getI8Type(), ptx.i32(start));
  }
  Value zero = ptx.i32(0);
  auto loop = mlir::scf::ForOp::create(b, zero, zero, ptx.i32(1));
  b.setInsertionPointToStart(loop.getBody());
  Expr blocks = emitNest(nest, loop.getInductionVar());
  b.setInsertionPoint(loop);
  loop.setUpperBound(ptx.i32(blocks.hint()));
  b.setInsertionPointAfter(loop);
  Device::barrier(b);
}

Grid LaunchEmitter::emit(Operation *step) {
  if (auto op = dyn_cast<AttentionOp>(step))
    return {AttentionBlock(ptx, elements, op, pointers).emit(),
            op.getGpuSchedule().getWarps() * warpSize};
  if (auto nest = dyn_cast<NestOp>(step))
    return {emitNest(nest, Device::blockIndex(b)), threadsOf(nest)};

  auto launch = cast<LaunchOp>(step);
  auto nests = llvm::to_vector(launch.getOps<NestOp>());
  // Left to itself, `ptxas` spills to fit more blocks than small nests have.
  if (llvm::none_of(nests, [](NestOp nest) {
        return llvm::any_of(nest.getOps<ReduceOp>(),
                            [](ReduceOp op) { return bool(op.getFactor()); });
      }))
    Device::markResident(b, 2);
  if (launch.getPrologue())
    emitPrologue(nests.front());
  mlir::OpBuilder::InsertionGuard guard(b);
  Grid grid{0, threadsOf(nests.front())};
  for (NestOp nest : llvm::drop_begin(nests, launch.getPrologue() ? 1 : 0)) {
    // How many blocks a nest has shows only once it is written.
    Lanes own = blockIndex() - number(grid.blocks);
    auto branch = mlir::scf::IfOp::create(b, isEqual(own, 0),
                                          /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    Expr count =
        emitNest(nest, own.resize(32, /*isSigned=*/false)) * hasSizes(nest);
    b.setInsertionPoint(branch);
    branch.getConditionMutable().assign(own < number(count));
    b.setInsertionPointToStart(branch.elseBlock());
    grid.blocks += count;
  }
  return grid;
}

void codegen::emitWait(Builder &b, Device &device, LLVM::LLVMFuncOp function) {
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&function.front());
  Ptx ptx(b, device);
  ifThen(b, ptx.arch() > hopper - 1, [&] {
    ptx.awaitLastKernel();
    ptx.letNextKernelStart();
  });
  Device::markWaiting(function);
}

Grid codegen::emitLaunch(Builder &b, Device &device, ElementEmitter &elements,
                         Operation *step, LLVM::LLVMFuncOp function,
                         ArrayRef<Value> buffers) {
  LaunchEmitter emitter(b, device, elements);
  for (auto [buffer, parameter] :
       llvm::zip_equal(buffers, function.getArguments()))
    emitter.pointers[buffer] = parameter;
  Grid grid = emitter.emit(step);
  emitWait(b, device, function);
  return grid;
}

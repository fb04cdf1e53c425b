//===- Checks.cpp - The kernel that reports deferred checks ---------------===//

#include "Cuda/Checks.h"
#include "Cuda/Ptx.h"
#include "Loops/Control.h"

using namespace thunderc;
using namespace thunderc::codegen;
using kernel::CheckOp;
namespace LLVM = mlir::LLVM;

SmallVector<CheckOp> codegen::checksEndingAt(CheckOp last) {
  SmallVector<CheckOp> checks;
  if (!kernel::asDeferredCheck(last->getNextNode()))
    for (CheckOp op = last; op; op = kernel::asDeferredCheck(op->getPrevNode()))
      checks.push_back(op);
  std::ranges::reverse(checks);
  return checks;
}

LLVM::LLVMFuncOp codegen::emitVerdict(Builder &b, Device &device,
                                      size_t checks) {
  enum Field : int32_t { Message, Reported, Ticket };
  mlir::Type i64 = b.getI64Type();
  SmallVector<mlir::Type> inputs(2 + 3 * checks,
                                 b.getType<LLVM::LLVMPointerType>());
  inputs[1] = i64;
  b.setInsertionPointToEnd(&device.body());
  auto kernel = LLVM::LLVMFuncOp::create(
      b, "kernel_verdict_" + std::to_string(checks),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), inputs));
  b.setInsertionPointToStart(kernel.addEntryBlock(b));

  ValueRange parameters = kernel.getArguments();
  Value verdict = parameters[0], ticket = parameters[1];
  auto field = [&](Field index) -> Value {
    return advance(b, verdict, i64, integer(b, index, b.getI32Type()));
  };
  auto store = [&](Value value, Field index) {
    LLVM::StoreOp::create(b, value, field(index), /*alignment=*/8,
                          /*isVolatile=*/true);
  };
  auto fence = [&] {
    LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.nvvm.membar.sys"),
                                  ValueRange());
  };

  // The next kernel gets ready as if this one were not there.
  Ptx ptx(b, device);
  ifThen(b, ptx.arch() > hopper - 1, [&] {
    ptx.letNextKernelStart();
    ptx.awaitLastKernel();
  });
  Device::markWaiting(kernel);

  // From the last to the first, and with no branch between the loads.
  Value message = LLVM::ConstantOp::create(b, i64, 0), reported = verdict;
  for (ValueRange rest = parameters.drop_front(2); !rest.empty();
       rest = rest.drop_back(3)) {
    ValueRange check = rest.take_back(3);
    Value fails =
        isEqual(ptx.wrap(LLVM::LoadOp::create(b, b.getI8Type(), check[0])), 0);
    reported = LLVM::SelectOp::create(b, fails, check[1], reported);
    message = LLVM::SelectOp::create(
        b, fails, LLVM::PtrToIntOp::create(b, i64, check[2]), message);
  }
  // Reading the host's memory is slow, so only a failure does it.
  ifThen(b, differs(ptx.wrap(message), 0), [&] {
    Value earlier = LLVM::LoadOp::create(b, i64, field(Message),
                                         /*alignment=*/8, /*isVolatile=*/true);
    ifThen(b, isEqual(ptx.wrap(earlier), 0), [&] {
      store(LLVM::LoadOp::create(b, i64, reported), Reported);
      fence();
      store(message, Message);
      fence();
    });
  });
  store(ticket, Ticket);
  return kernel;
}

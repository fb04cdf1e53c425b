//===- Control.cpp - Loops and branches, on the host ----------------------===//

#include "Host/Program.h"

#include "thunderc/Kernel/Control.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
using mlir::LogicalResult;
namespace LLVM = mlir::LLVM;

mlir::Block *ProgramEmitter::newBlock() {
  return &b.getBlock()->getParent()->emplaceBlock();
}

Value ProgramEmitter::isSet(Value buffer) {
  Value byte = LLVM::LoadOp::create(b, b.getI8Type(), readable(buffer));
  return LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, byte, number(0, 8));
}

void ProgramEmitter::branch(Value holds, function_ref<void(bool)> side) {
  mlir::Block *ifTrue = newBlock(), *ifFalse = newBlock(), *after = newBlock();
  LLVM::CondBrOp::create(b, holds, ifTrue, ifFalse);
  for (mlir::Block *block : {ifTrue, ifFalse}) {
    b.setInsertionPointToStart(block);
    side(block == ifTrue);
    LLVM::BrOp::create(b, after);
  }
  b.setInsertionPointToStart(after);
}

void ProgramEmitter::returnUnless(Value holds, function_ref<Value()> status) {
  mlir::Block *fails = newBlock(), *passes = newBlock();
  LLVM::CondBrOp::create(b, holds, passes, fails);
  b.setInsertionPointToStart(fails);
  LLVM::ReturnOp::create(b, status());
  b.setInsertionPointToStart(passes);
}

LogicalResult ProgramEmitter::emit(IfOp op) {
  bool isEmitted = true;
  branch(isSet(op.getPredicate()), [&](bool holds) {
    isEmitted =
        isEmitted && succeeded(emit(op->getRegion(holds ? 0 : 1).front()));
  });
  return mlir::success(isEmitted);
}

LogicalResult ProgramEmitter::emit(RepeatOp op) {
  // The head takes the addresses of the swapped buffers, then a counter.
  mlir::Block *head = newBlock();
  ValueRange swapped = op.getSwapped();
  Values first, outside;
  for (Value buffer : swapped) {
    first.push_back(addressOf(buffer));
    outside.push_back(std::exchange(addresses[buffer],
                                    head->addArgument(pointer, op.getLoc())));
  }
  Value iteration = head->addArgument(b.getI64Type(), op.getLoc());
  first.push_back(number(0));
  LLVM::BrOp::create(b, first, head);

  b.setInsertionPointToStart(head);
  if (failed(emit(*op.getBody())))
    return mlir::failure();
  Values next;
  for (unsigned k = 0; k < swapped.size(); ++k)
    next.push_back(head->getArgument(k ^ 1));
  next.push_back(LLVM::AddOp::create(b, iteration, number(1)));
  Value done =
      op.getDone()
          ? isSet(op.getDone())
          : LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::sge, next.back(),
                                 number(op.getCount()->front()));
  mlir::Block *after = newBlock();
  LLVM::CondBrOp::create(b, done, after, ValueRange(), head, next);

  b.setInsertionPointToStart(after);
  for (unsigned k = 1; k < swapped.size(); k += 2)
    addresses[swapped[k]] = outside[k];
  return mlir::success();
}

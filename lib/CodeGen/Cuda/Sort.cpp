//===- Sort.cpp - A bitonic network over each row's positions -------------===//
//
// In a pass, position i meets position i ^ mask, and the lower of the two takes
// the smaller key. Every comparison goes the same way, so a row of any length
// acts as if it were padded with the largest keys. Equal keys are ordered by
// where they started, which makes the sort stable.
//
//===----------------------------------------------------------------------===//

#include "Cuda/CudaKernel.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace thunderc;
using namespace thunderc::codegen;
using mlir::arith::CmpIPredicate;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

SmallVector<int64_t> codegen::sortPasses(int64_t length) {
  // A mask of 0 stands for the pass that numbers the positions.
  SmallVector<int64_t> masks{0};
  for (int64_t half = 1; half < length; half *= 2) {
    masks.push_back(2 * half - 1);
    for (int64_t distance = half / 2; distance > 0; distance /= 2)
      masks.push_back(distance);
  }
  return masks;
}

Expr codegen::emitSortPass(Builder &b, const Expr &length, const Expr &total,
                           int64_t threads) {
  mlir::Type i64 = b.getI64Type();
  mlir::Block &entry = *b.getBlock();
  Value keys = entry.getArgument(0), order = entry.getArgument(1),
        mask = entry.getArgument(2);
  Expr blocks = ceilDiv(total, threads);
  Point point(0, i64);
  Expr element = point.addCounter(Device::blockIndex(b), blocks) * threads;
  element += point.addCounter(Device::threadIndex(b), threads);
  auto number = [&](const Expr &expr) { return emitCount(b, point, expr); };

  auto compare = [&](CmpIPredicate predicate, Value x, Value y) -> Value {
    return arith::CmpIOp::create(b, predicate, x, y);
  };
  auto when = [&](Value condition, function_ref<void()> run) {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(
        mlir::scf::IfOp::create(b, condition, /*withElseRegion=*/false)
            .thenBlock());
    run();
  };
  Value mine = number(mod(element, length)),
        row = number(element - mod(element, length));
  auto at = [&](Value array, Value position) -> Value {
    return LLVM::GEPOp::create(b, array.getType(), i64, array,
                               Value(arith::AddIOp::create(b, row, position)));
  };
  auto load = [&](Value array, Value position) -> Value {
    return LLVM::LoadOp::create(b, i64, at(array, position));
  };

  when(compare(CmpIPredicate::slt, number(element), number(total)), [&] {
    when(compare(CmpIPredicate::eq, mask, number(0)),
         [&] { LLVM::StoreOp::create(b, mine, at(order, mine)); });
    Value partner = arith::XOrIOp::create(b, mine, mask);
    Value isLower = compare(CmpIPredicate::slt, mine, partner);
    when(arith::AndIOp::create(
             b, isLower, compare(CmpIPredicate::slt, partner, number(length))),
         [&] {
           Value first = load(order, mine), second = load(order, partner);
           Value firstKey = load(keys, first), secondKey = load(keys, second);
           Value isTie = compare(CmpIPredicate::eq, firstKey, secondKey);
           Value byPlace = compare(CmpIPredicate::sgt, first, second);
           when(arith::SelectOp::create(
                    b, isTie, byPlace,
                    compare(CmpIPredicate::sgt, firstKey, secondKey)),
                [&] {
                  LLVM::StoreOp::create(b, second, at(order, mine));
                  LLVM::StoreOp::create(b, first, at(order, partner));
                });
         });
  });
  return blocks;
}

//===- Control.cpp - Loops and branches over plain values -----------------===//

#include "Loops/Control.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

Values codegen::forRange(Builder &b, Value begin, Value end, int64_t step,
                         ValueRange carried,
                         function_ref<Values(Value, ValueRange)> body) {
  auto op = scf::ForOp::create(b, begin, end, integer(b, step, begin.getType()),
                               carried, [](auto &&...) {});
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  scf::YieldOp::create(b, body(op.getInductionVar(), op.getRegionIterArgs()));
  return op.getResults();
}

void codegen::forRange(Builder &b, Value begin, Value end, int64_t step,
                       function_ref<void(Value)> body) {
  forRange(b, begin, end, step, {}, [&](Value counter, ValueRange) {
    body(counter);
    return Values();
  });
}

Value codegen::isLess(Builder &b, const Point &point, const Expr &a,
                      const Expr &limit) {
  if (provablyLess(a, limit))
    return nullptr;
  Value left = emitCount(b, point, a);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, left,
                               emitCount(b, point, limit));
}

Value codegen::both(Builder &b, Value first, Value second) {
  if (!first || !second)
    return first ? first : second;
  return arith::AndIOp::create(b, first, second);
}

static Values branch(Builder &b, Value holds, mlir::TypeRange types,
                     function_ref<Values()> body,
                     function_ref<Values()> otherwise) {
  if (!holds)
    return body();
  auto op = scf::IfOp::create(b, types, holds, /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.thenBlock());
  scf::YieldOp::create(b, body());
  b.setInsertionPointToStart(op.elseBlock());
  scf::YieldOp::create(b, otherwise());
  return op.getResults();
}

Values codegen::ifThen(Builder &b, Value holds, ValueRange carried,
                       function_ref<Values()> body) {
  return branch(b, holds, carried.getTypes(), body,
                [&] { return Values(carried); });
}

void codegen::ifThen(Builder &b, Value holds, function_ref<void()> body) {
  ifThenElse(b, holds, body, [] {});
}

void codegen::ifThenElse(Builder &b, Value holds, function_ref<void()> body,
                         function_ref<void()> otherwise) {
  auto givingNothing = [](function_ref<void()> run) {
    return [run] {
      run();
      return Values();
    };
  };
  branch(b, holds, {}, givingNothing(body), givingNothing(otherwise));
}

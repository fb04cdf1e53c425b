//===- Control.cpp - The language of loops and branches -------------------===//

#include "Loops/Control.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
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

Value codegen::both(Builder &b, Value first, Value second) {
  if (!first || !second)
    return first ? first : second;
  return arith::AndIOp::create(b, first, second);
}

Values codegen::choose(Builder &b, Value holds, function_ref<Values()> ifTrue,
                       function_ref<Values()> ifFalse) {
  if (!holds)
    return ifTrue();
  auto op =
      scf::IfOp::create(b, mlir::TypeRange(), holds, /*addThenBlock=*/true,
                        /*addElseBlock=*/true);
  auto fill = [&](mlir::Block *block, function_ref<Values()> side) {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(block);
    return scf::YieldOp::create(b, side());
  };
  scf::YieldOp yield = fill(op.thenBlock(), ifTrue);
  fill(op.elseBlock(), ifFalse);
  if (yield.getNumOperands() == 0)
    return {};
  // Only now are the types of the results known.
  auto typed = scf::IfOp::create(b, yield.getOperandTypes(), holds);
  typed.getThenRegion().takeBody(op.getThenRegion());
  typed.getElseRegion().takeBody(op.getElseRegion());
  op.erase();
  return typed.getResults();
}

Values codegen::ifThen(Builder &b, Value holds, ValueRange carried,
                       function_ref<Values()> body) {
  return choose(b, holds, body, [&] { return Values(carried); });
}

void codegen::ifThen(Builder &b, Value holds, function_ref<void()> body,
                     function_ref<void()> otherwise) {
  auto givingNothing = [](function_ref<void()> run) {
    return [run] {
      if (run)
        run();
      return Values();
    };
  };
  choose(b, holds, givingNothing(body), givingNothing(otherwise));
}

/// An extent for values up to `most`. No size reaches 2^48, and sums of a few
/// such numbers do not overflow.
static int64_t extentFor(int64_t most) {
  return std::clamp<int64_t>(most, 0, int64_t{1} << 48) + 1;
}

Value Scope::emit(const Expr &expr, mlir::Type type) const {
  return emitIndex(*builder, expr, type ? type : indexType,
                   [&](const Atom &variable) { return counters[variable.id]; });
}

Expr Scope::addCounter(Value value, const Expr &extent) {
  counters.push_back(value);
  return Expr::axis(counters.size() - 1, extent);
}

Expr Scope::name(Value value, int64_t most) {
  return addCounter(value, extentFor(most));
}

Expr Scope::name(const Expr &expr) {
  return name(expr, extentFor(expr.range().max));
}

Expr Scope::name(const Expr &expr, const Expr &extent) {
  return expr.isConstant() ? expr : addCounter(emit(expr), extent);
}

Expr Scope::freeze(const Expr &expr, const Expr &extent) {
  if (expr.isConstant())
    return expr;
  return addCounter(mlir::LLVM::FreezeOp::create(*builder, emit(expr)), extent);
}

Values Scope::repeat(const Expr &begin, const Expr &end, const Expr &extent,
                     ValueRange carried, Step body) {
  if (provablyLessEqual(end, begin))
    return carried;
  if (end - begin == 1)
    return body(begin, carried);
  Value first = emit(begin);
  return forRange(*builder, first, emit(end), 1, carried,
                  [&](Value counter, ValueRange values) {
                    return body(addCounter(counter, extent), values);
                  });
}

void Scope::repeat(const Expr &begin, const Expr &end, const Expr &extent,
                   Body body) {
  repeat(begin, end, extent, {}, [&](const Expr &number, ValueRange) {
    body(number);
    return Values();
  });
}

Values Scope::repeat(const Expr &count, ValueRange carried, Step body) {
  return repeat(0, count, extentFor(count.range().max - 1), carried, body);
}

void Scope::repeat(const Expr &count, Body body) {
  repeat(0, count, extentFor(count.range().max - 1), body);
}

Value Scope::isLess(const Expr &a, const Expr &limit) const {
  if (provablyLess(a, limit))
    return nullptr;
  Value left = emit(a);
  return arith::CmpIOp::create(*builder, arith::CmpIPredicate::slt, left,
                               emit(limit));
}

//===- Vectors.cpp - Scalars and vectors alike ----------------------------===//

#include "Element/Vectors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace thunderc;

int64_t thunderc::lanesOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type thunderc::withLanes(Type type, int64_t lanes) {
  Type element = getElementTypeOrSelf(type);
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

Type thunderc::withElement(Type shaped, Type element) {
  if (auto vector = dyn_cast<VectorType>(shaped))
    return vector.clone(element);
  return element;
}

static Value splat(ImplicitLocOpBuilder &b, Type type, TypedAttr number) {
  if (auto vector = dyn_cast<VectorType>(type))
    number = DenseElementsAttr::get(vector, number);
  return arith::ConstantOp::create(b, number);
}

Value thunderc::emitConstant(Builder &b, Type type, double number) {
  return splat(b, type, FloatAttr::get(getElementTypeOrSelf(type), number));
}

Value thunderc::emitConstant(Builder &b, Type type, int64_t number) {
  auto element = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  if (!element)
    return emitConstant(b, type, static_cast<double>(number));
  APInt bits = APInt(64, number).sextOrTrunc(element.getWidth());
  return splat(b, type, IntegerAttr::get(element, bits));
}

Value thunderc::broadcast(Builder &b, Value value, int64_t lanes) {
  if (lanesOf(value) >= lanes)
    return value;
  return b.createOrFold<vector::BroadcastOp>(withLanes(value.getType(), lanes),
                                             value);
}

Value thunderc::someLanes(Builder &b, Value value, int64_t first,
                          int64_t count) {
  int64_t lanes = lanesOf(value);
  if (lanes == 1 || (first == 0 && count == lanes))
    return broadcast(b, value, count);
  if (count == 1)
    return vector::ExtractOp::create(b, value, first);
  return vector::ShuffleOp::create(
      b, value, value, llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) {
        return (first + lane) % lanes;
      }));
}

Value thunderc::forEachLane(Builder &b, ValueRange operands,
                            function_ref<Value(ValueRange)> apply) {
  Value result = operands.front();
  if (lanesOf(result) == 1)
    return apply(operands);
  for (int64_t lane = 0; lane < lanesOf(result); ++lane) {
    Value scalar = apply(llvm::map_to_vector(operands, [&](Value operand) {
      return someLanes(b, operand, lane, 1);
    }));
    result = vector::InsertOp::create(b, scalar, result, lane);
  }
  return result;
}

Value thunderc::concatenate(ImplicitLocOpBuilder &b, ArrayRef<Value> pieces) {
  if (pieces.size() == 1)
    return pieces.front();
  size_t half = llvm::bit_ceil(pieces.size()) / 2;
  Value low = concatenate(b, pieces.take_front(half));
  Value high =
      someLanes(b, concatenate(b, pieces.drop_front(half)), 0, lanesOf(low));
  return vector::ShuffleOp::create(
      b, low, high, llvm::to_vector(llvm::seq(2 * lanesOf(low))));
}

Value thunderc::forEachRegister(Builder &b, ValueRange operands, int64_t lanes,
                                function_ref<Value(ValueRange)> apply) {
  int64_t total = lanesOf(operands.front());
  SmallVector<Value> pieces;
  for (int64_t first = 0; first < total; first += lanes)
    pieces.push_back(apply(llvm::map_to_vector(operands, [&](Value operand) {
      return someLanes(b, operand, first, lanes);
    })));
  return someLanes(b, concatenate(b, pieces), 0, total);
}

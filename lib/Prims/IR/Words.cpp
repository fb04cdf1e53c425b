//===- Words.cpp - Integers, several to a word ----------------------------===//

#include "thunderc/Prims/Words.h"

using namespace thunderc;
using namespace thunderc::prims;

#define GET_OP_CLASSES
#include "thunderc/Prims/Words.cpp.inc"

mlir::LogicalResult PackOp::verify() {
  ArrayRef<Expr> sizes = sizesOf(getInput());
  DType from = dtypeOf(getInput()), to = dtypeOf(getResult());
  if (!is(from, Integers) || !is(to, Integers) || sizes.empty() ||
      sizes.drop_back() != sizesOf(getResult()) ||
      sizes.back() * info(from).bytes != info(to).bytes)
    return emitOpError("needs rows of integers that each fill one element");
  return mlir::success();
}

mlir::LogicalResult WordDotOp::verify() {
  ArrayRef<Expr> sizes = sizesOf(getLhs()), kept = sizesOf(getResult());
  auto has = [&](Value tensor, DType dtype) {
    return dtypeOf(tensor) == dtype && sizesOf(tensor) == sizes.drop_back();
  };
  ValueRange group = getGroup();
  if (sizes != sizesOf(getRhs()) || kept.size() >= sizes.size() ||
      kept != sizes.take_front(kept.size()) ||
      dtypeOf(getResult()) != (group.empty() ? DType::I32 : DType::F32) ||
      !(group.empty() || (group.size() == 2 && has(group[0], DType::I32) &&
                          has(group[1], DType::F32))))
    return emitOpError("has shapes or dtypes that do not match");
  return mlir::success();
}

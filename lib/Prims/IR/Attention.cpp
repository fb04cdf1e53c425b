//===- Attention.cpp - The attention prim ---------------------------------===//

#include "thunderc/Prims/Attention.h"

using namespace thunderc;
using namespace thunderc::prims;

#define GET_OP_CLASSES
#include "thunderc/Prims/Attention.cpp.inc"

mlir::LogicalResult AttentionOp::verify() {
  ArrayRef<Expr> queries = sizesOf(getQueries()), values = sizesOf(getValues());
  DType dtype = dtypeOf(getQueries());
  if (!is(dtype, Floats) || queries.size() < 2 || values.size() < 2)
    return emitOpError("needs matrices of floats");
  auto has = [&](Value tensor, DType wanted, const Expr &rows,
                 const Expr &columns) {
    Exprs sizes(queries.drop_back(2));
    sizes.append({rows, columns});
    return dtypeOf(tensor) == wanted && sizesOf(tensor) == ArrayRef(sizes);
  };
  const Expr &rows = queries.end()[-2], &keys = values.end()[-2];
  Value mask = getMask();
  if (!has(getKeys(), dtype, keys, queries.back()) ||
      !has(getValues(), dtype, keys, values.back()) ||
      !has(getResult(), dtype, rows, values.back()) ||
      (mask && !has(mask, dtypeOf(mask), rows, keys)) ||
      (getModified() &&
       (mask || getCausal() ||
        !has(getScores(), computeType(dtype), rows, keys) ||
        !has(getModified(), computeType(dtype), rows, keys))) ||
      (getLimit() && !(mask && dtypeOf(getLimit()) == DType::I64 &&
                       sizesOf(getLimit()).empty())))
    return emitOpError("has shapes or dtypes that do not match");
  bool hasBools = mask && is(dtypeOf(mask), Bools);
  if ((mask && !hasBools && !is(dtypeOf(mask), Floats)) ||
      (getFill() && !(hasBools && getFill()->convertToDouble() < 0)))
    return emitOpError("needs a mask of floats, or of bools with no fill or a "
                       "negative one");
  return mlir::success();
}

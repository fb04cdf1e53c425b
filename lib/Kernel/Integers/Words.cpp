//===- Words.cpp - How a quantised weight's codes are stored --------------===//

#include "Integers/Words.h"

#include "thunderc/Prims/Words.h"

using namespace thunderc;
using namespace thunderc::kernel;
using prims::Builder;
using prims::sizesOf;

static constexpr int64_t nibbleBits = 4;

static Value withNumber(Builder &b, Function function, Value x,
                        int64_t number) {
  return b.elementwise(function,
                       {x, b.full(sizesOf(x), prims::dtypeOf(x), number)});
}

Value WordFormat::encode(Builder &b, Value codes) const {
  Exprs sizes(sizesOf(codes));
  sizes.back() = floorDiv(sizes.back(), codesPerWord());
  sizes.push_back(terms);
  Value fields;
  for (int64_t fold = 0; fold < folds; ++fold) {
    Exprs index = axesOf(sizes);
    Expr term = index.pop_back_val();
    index.back() = index.back() * codesPerWord() + fold * terms + term;
    Value part = b.convert(b.reindex(codes, sizes, index), field);
    if (offset != 0)
      part = withNumber(b, Function::Add, part, offset);
    fields = fold == 0
                 ? part
                 : b.elementwise(Function::Or,
                                 {fields, withNumber(b, Function::ShiftLeft,
                                                     part, fold * nibbleBits)});
  }
  int64_t bytes = terms * info(field).bytes;
  DType word = bytes == 4 ? DType::I32 : bytes == 2 ? DType::I16 : field;
  sizes.pop_back();
  return prims::PackOp::create(
      b, prims::TensorType::get(b.getContext(), word, sizes), fields);
}

/// Takes each word `copies` times, shifted down by `shiftOf` its position.
static Value spread(Builder &b, Value words, int64_t copies,
                    function_ref<Expr(const Expr &)> shiftOf) {
  Exprs sizes(sizesOf(words));
  sizes.back() *= copies;
  Exprs index = axesOf(sizes);
  Value shifts = b.convert(b.iota(sizes, shiftOf(index.back())), DType::I32);
  index.back() = floorDiv(index.back(), copies);
  return b.elementwise(
      Function::ShiftRight,
      {b.convert(b.reindex(words, sizes, index), DType::I32), shifts});
}

Value WordFormat::unfold(Builder &b, Value words) const {
  if (folds == 1)
    return words;
  Value shifted = spread(b, words, folds, [&](const Expr &position) {
    return mod(position, folds) * nibbleBits;
  });
  return withNumber(b, Function::And, shifted,
                    terms == 4 ? 0x0f0f0f0f : 0x000f000f);
}

Value WordFormat::decode(Builder &b, Value words) const {
  Value shifted = spread(b, words, codesPerWord(), [&](const Expr &position) {
    return mod(position, terms) * 8 * info(field).bytes +
           mod(floorDiv(position, terms), folds) * nibbleBits;
  });
  Value codes = folds == 1 ? b.convert(b.convert(shifted, field), DType::I32)
                           : withNumber(b, Function::And, shifted, 15);
  return offset == 0 ? codes : withNumber(b, Function::Sub, codes, offset);
}

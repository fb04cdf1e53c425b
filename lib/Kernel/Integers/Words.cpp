//===- Words.cpp - How a quantised weight's codes are stored --------------===//

#include "Integers/Words.h"
#include "Integers/Elementwise.h"

#include "thunderc/Prims/Words.h"

using namespace thunderc;
using namespace thunderc::kernel;
using prims::Builder;
using prims::sizesOf;

static constexpr int64_t nibbleBits = 4;

Value WordFormat::encode(Builder &b, Value codes) const {
  Exprs sizes(sizesOf(codes));
  sizes.back() = floorDiv(sizes.back(), codesPerWord());
  sizes.push_back(terms);
  Value fields;
  for (int64_t nibble = 0; nibble < codesPerField; ++nibble) {
    Exprs index = axesOf(sizes);
    Expr term = index.pop_back_val();
    index.back() = index.back() * codesPerWord() + nibble * terms + term;
    Value part = b.convert(b.reindex(codes, sizes, index), field);
    if (offset != 0)
      part = withNumber(b, Function::Add, part, offset);
    fields =
        nibble == 0
            ? part
            : b.elementwise(Function::Or,
                            {fields, withNumber(b, Function::ShiftLeft, part,
                                                nibble * nibbleBits)});
  }
  int64_t bytes = terms * info(field).bytes;
  DType word = bytes == 4 ? DType::I32 : bytes == 2 ? DType::I16 : field;
  sizes.pop_back();
  return prims::PackOp::create(
      b, prims::TensorType::get(b.getContext(), word, sizes), fields);
}

/// Repeats each word `copies` times along the last dimension, and shifts each
/// copy right by `shiftOf` its new position.
static Value repeatShifted(Builder &b, Value words, int64_t copies,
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

Value WordFormat::unpackNibbles(Builder &b, Value words) const {
  if (codesPerField == 1)
    return words;
  Value shifted =
      repeatShifted(b, words, codesPerField, [&](const Expr &position) {
        return mod(position, codesPerField) * nibbleBits;
      });
  return withNumber(b, Function::And, shifted,
                    terms == 4 ? 0x0f0f0f0f : 0x000f000f);
}

Value WordFormat::decode(Builder &b, Value words) const {
  Value shifted =
      repeatShifted(b, words, codesPerWord(), [&](const Expr &position) {
        return mod(position, terms) * 8 * info(field).bytes +
               mod(floorDiv(position, terms), codesPerField) * nibbleBits;
      });
  Value codes = codesPerField == 1
                    ? b.convert(b.convert(shifted, field), DType::I32)
                    : withNumber(b, Function::And, shifted, 15);
  return offset == 0 ? codes : withNumber(b, Function::Sub, codes, offset);
}

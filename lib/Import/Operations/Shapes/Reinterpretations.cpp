//===- Reinterpretations.cpp - The same memory as other numbers -----------===//

#include "Table/Table.h"

#include "thunderc/Prims/KnownStrides.h"

namespace thunderc::importer {

static Tensor viewAsReal(Tensor x) {
  requireKind(x.dtype(), Complexes);
  Tensor first = real(x).unsqueeze(-1),
         parts = cat({first, imag(x).unsqueeze(-1)}, -1);
  return imitatedView(layoutLike(parts, first.expand(parts.shape())), x);
}

static Tensor viewAsComplex(Tensor x) {
  require(x.rank() > 0 && x.size(-1) == 2,
          "expected a last dimension of size 2, but got shape {0}", x.shape());
  requireKind(x.dtype(), Floats);
  return imitatedView(makeComplex(x.select(-1, 0), x.select(-1, 1)), x);
}

/// Eager's view needs each pair side by side, at an even place.
static void requirePairs(const Tensor &x) {
  std::optional<Exprs> strides = prims::knownStrides(x);
  if (!strides || x.numel() == 0)
    return;
  bool arePairs = strides->back() == 1;
  for (auto [size, stride] : llvm::zip(x.shape().drop_back(), *strides))
    arePairs &= size == 1 || mod(stride, 2) != 1;
  require(arePairs,
          "the last stride must be 1 and the others even, but they are {0}",
          *strides);
}

static DType integerOfSize(unsigned bytes) {
  return bytes == 1   ? DType::U8
         : bytes == 2 ? DType::I16
         : bytes == 4 ? DType::I32
                      : DType::I64;
}

/// The same bytes, little-endian, as another dtype.
static Tensor viewAsDType(Tensor x, DType dtype) {
  unsigned from = info(x.dtype()).bytes, to = info(dtype).bytes;
  if (x.dtype() == dtype)
    return x;
  require(from == to || x.rank() > 0, "cannot view a 0-d tensor of {0} as {1}",
          x.dtype(), dtype);
  Exprs shape(x.shape());
  if (from != to) {
    require(demandDivides(to, shape.back() * from),
            "the last dimension, of size {0}, must be divisible by {1} to view "
            "{2} as {3}",
            shape.back(), to / from, x.dtype(), dtype);
    shape.back() = floorDiv(shape.back() * from, to);
  }
  if (x.is(Complexes))
    return viewAsDType(viewAsReal(x).reshape(x.numel() * 2), dtype)
        .reshape(shape);
  if (is(dtype, Complexes))
    return viewAsComplex(
               viewAsDType(x.reshape({product(shape), std::max(to / from, 1U)}),
                           realType(dtype)))
        .reshape(shape);
  if (from == to)
    return builder().bitcast(x, dtype);

  Tensor bits = builder().bitcast(x, integerOfSize(from));
  Expr pieces = std::max(from, to) / std::min(from, to);
  Tensor shifts = positions(pieces, 0) * (8 * std::min(from, to));
  if (from > to) {
    bits = bits.unsqueeze(-1) >> shifts;
  } else {
    Exprs split = shape;
    split.push_back(pieces);
    Tensor digits =
        bits.reshape(split).to(DType::I64) & ((int64_t{1} << 8 * from) - 1);
    bits = sum(digits << shifts, -1);
  }
  bits = contiguousCopy(bits.to(integerOfSize(to)).reshape(shape));
  return imitatedView(builder().bitcast(bits, dtype), x);
}

void addReinterpretations(Table &table) {
  table.view(
      "aten.view.dtype|prims.view_of_dtype(Tensor self, ScalarType dtype)",
      viewAsDType);
  table.view("aten.view_as_real(Tensor self)", viewAsReal);
  table.view("aten.view_as_complex(Tensor self)", [](Tensor x) {
    Tensor result = viewAsComplex(x);
    requirePairs(x);
    return result;
  });
  table.view("aten.real(Tensor self)",
             [](Tensor x) { return x.is(Complexes) ? real(x) : x; });
  table.view("aten.imag(Tensor self)", [](Tensor x) { return imag(x); });
  table.view("aten.conj|aten._conj|prims.conj(Tensor self)", [](Tensor x) {
    return x.is(Complexes) ? imitatedView(conj(x), x) : x;
  });
  table.view("aten._neg_view(Tensor self)",
             [](Tensor x) { return imitatedView(-x, x); });
  table.view("aten.resolve_conj|aten.resolve_neg|torch.cpu(Tensor self)",
             [](Tensor x) { return x; });
}

} // namespace thunderc::importer

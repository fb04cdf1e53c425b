//===- Tensor.cpp - Tensors, their dimensions and their views -------------===//

#include "Values/Tensor.h"
#include "Values/Sizes/Sizes.h"
#include "thunderc/Prims/KnownStrides.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/Sequence.h"

namespace thunderc::importer {

std::complex<double> toComplex(const Number &number) {
  return std::visit(
      llvm::makeVisitor(
          [](std::complex<double> value) { return value; },
          [](auto value) { return std::complex(static_cast<double>(value)); }),
      number);
}

Tensor::Tensor(const Expr &size) : known(size.asConstant()) {
  if (!known) {
    ir = builder().iota({}, size);
    weak = true;
  }
}

Tensor Tensor::item() const {
  if (isNumber())
    return *this;
  require(demandEqual(numel(), 1),
          "a tensor with {0} elements cannot be converted to a number",
          numel());
  DType type = is(Bools)      ? DType::Bool
               : is(Integers) ? DType::I64
               : is(Floats)   ? DType::F64
                              : DType::C128;
  // A copy, which later writes do not change.
  Tensor number = contiguousCopy(reshape({}).to(type));
  number.weak = true;
  noteNumber(number);
  return number;
}

mlir::Value Tensor::value() const { return ir ? ir : to(dtype()).ir; }

DType Tensor::dtype() const {
  constexpr DType numberTypes[] = {DType::Bool, DType::I64, DType::F64,
                                   DType::C128};
  return ir ? prims::dtypeOf(ir) : numberTypes[known.value().index()];
}

ArrayRef<Expr> Tensor::shape() const {
  return ir ? prims::sizesOf(ir) : ArrayRef<Expr>();
}

Expr Tensor::size(int64_t dim) const {
  dim = wrapDim(dim, rank());
  return rank() == 0 ? 1 : shape()[dim];
}

std::string Tensor::describe() const {
  if (!isNumber())
    return llvm::formatv("a tensor of dtype {0} and shape {1}", dtype(),
                         shape());
  return is(Bools)      ? "a bool"
         : is(Integers) ? "an int"
         : is(Floats)   ? "a float"
                        : "a complex number";
}

static mlir::Value materialize(const Number &number, DType dtype) {
  prims::Builder &b = builder();
  if (const auto *integer = std::get_if<int64_t>(&number))
    return b.full({}, dtype, *integer);
  std::complex<double> value = toComplex(number);
  if (!std::holds_alternative<std::complex<double>>(number))
    return b.full({}, dtype, value.real());
  DType part = is(dtype, Complexes) ? realType(dtype) : DType::F64;
  return b.convert(
      b.elementwise(Function::Complex, {b.full({}, part, value.real()),
                                        b.full({}, part, value.imag())}),
      dtype);
}

Tensor Tensor::to(DType dtype) const {
  Tensor result =
      ir ? builder().convert(ir, dtype) : materialize(known.value(), dtype);
  if (known && info(dtype).kind >= info(this->dtype()).kind)
    result.known = known;
  return result;
}

Tensor Tensor::expand(ArrayRef<Expr> shape) const {
  Exprs sizes(this->shape());
  for (auto [size, wanted] :
       llvm::zip(llvm::reverse(sizes), llvm::reverse(shape)))
    if (size != wanted && !size.isConstant() && countsAsOne(size))
      size = 1;
    else if (size != 1 && demandEqual(size, wanted))
      size = wanted;
  Tensor result = builder().broadcast(withSizes(*this, sizes), shape);
  result.known = known;
  return result;
}

Tensor Tensor::reshape(ArrayRef<Expr> sizes) const {
  if (sizes == shape())
    return value();
  // If no call can meet it, the builder says so.
  demandEqual(numel(), product(sizes));
  return builder().reshape(value(), sizes);
}

Tensor Tensor::permute(ArrayRef<int64_t> dims) const {
  return builder().transpose(value(),
                             llvm::map_to_vector(dims, [&](int64_t dim) {
                               return wrapDim(dim, rank());
                             }));
}

Tensor Tensor::transpose(int64_t a, int64_t b) const {
  a = wrapDim(a, rank());
  b = wrapDim(b, rank());
  if (a == b)
    return value();
  Ints dims = dimRange(0, rank());
  std::swap(dims[a], dims[b]);
  return permute(dims);
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  return keepDims(*this, wrapDim(dim, rank() + 1), rank() + 1);
}

Tensor Tensor::squeeze(int64_t dim) const {
  return builder().squeeze(value(), wrapDims(dim, rank()));
}

Tensor Tensor::slice(int64_t dim, const Expr &start, const Expr &end,
                     const Expr &step) const {
  require(rank() > 0, "a 0-d tensor cannot be sliced");
  dim = wrapDim(dim, rank());
  Exprs starts(rank(), 0), ends(shape()), steps(rank(), 1);
  starts[dim] = start;
  ends[dim] = end;
  steps[dim] = step;
  return builder().slice(value(), starts, ends, steps);
}

Tensor Tensor::select(int64_t dim, const Expr &index) const {
  return slice(dim, index, index + 1).squeeze(dim);
}

SmallVector<mlir::Value> valuesOf(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, std::mem_fn(&Tensor::value));
}

int64_t wrapDim(int64_t dim, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  require(dim >= -rank && dim < rank,
          "dimension out of range (expected to be in range of [{0}, {1}], but "
          "got {2})",
          -rank, rank - 1, dim);
  return dim < 0 ? dim + rank : dim;
}

Ints wrapDims(ArrayRef<int64_t> dims, int64_t rank) {
  Ints result;
  for (int64_t dim : dims) {
    dim = wrapDim(dim, rank);
    require(!llvm::is_contained(result, dim),
            "dim {0} appears multiple times in the list of dims {1}", dim,
            dims);
    result.push_back(dim);
  }
  return rank == 0 ? Ints() : result;
}

Ints dimRange(int64_t first, int64_t end) {
  return llvm::to_vector<4>(llvm::seq(first, std::max(first, end)));
}

Exprs broadcastShape(ArrayRef<Expr> a, ArrayRef<Expr> b) {
  Exprs result(a);
  if (b.size() > a.size())
    result.insert(result.begin(), b.size() - a.size(), 1);
  for (auto [dim, size] : llvm::enumerate(b)) {
    size_t place = result.size() - b.size() + dim;
    bool stretches =
        size != result[place] && result[place] != 1 && countsAsOne(size);
    require(stretches || size == result[place] || countsAsOne(result[place]) ||
                demandEqual(size, result[place]),
            "the shapes {0} and {1} do not broadcast: size {2} must match size "
            "{3} at non-singleton dimension {4}",
            a, b, result[place], size, place);
    if (!stretches)
      result[place] = size;
  }
  return result;
}

Exprs broadcastShape(ArrayRef<Tensor> operands) {
  Exprs result;
  for (const Tensor &operand : operands)
    result = broadcastShape(result, operand.shape());
  return result;
}

Exprs viewAxes(ArrayRef<Expr> sizes) {
  return axesOf(llvm::map_to_vector(
      sizes, [](const Expr &size) { return max(size, 2); }));
}

Tensor positions(ArrayRef<Expr> shape, int64_t dim) {
  dim = wrapDim(dim, static_cast<int64_t>(shape.size()));
  return builder().iota(shape, shape.empty() ? 0 : Expr::axis(dim, shape[dim]));
}

Tensor keepDims(const Tensor &reduced, ArrayRef<int64_t> dims, int64_t rank) {
  Ints sorted = wrapDims(dims, rank);
  llvm::sort(sorted);
  Exprs shape(reduced.shape());
  for (int64_t dim : sorted)
    shape.insert(shape.begin() + dim, 1);
  return builder().broadcastOver(reduced, shape, sorted);
}

Tensor contiguousCopy(const Tensor &x) {
  return builder().layout(x, LayoutRule::Contiguous);
}

Tensor elementwiseLayout(const Tensor &x, ArrayRef<Tensor> operands) {
  return builder().layout(x, LayoutRule::Elementwise, valuesOf(operands));
}

Tensor layoutLike(const Tensor &x, const Tensor &model, MemoryFormat format,
                  bool orSame) {
  if (format == MemoryFormat::Preserve)
    return builder().layout(x, LayoutRule::Preserve, model.value(), {}, orSame);
  if (format == MemoryFormat::Contiguous)
    return builder().layout(x, LayoutRule::Contiguous, {}, {}, orSame);
  bool is3d = format == MemoryFormat::ChannelsLast3d;
  require(x.rank() == 4 + is3d,
          "required rank {0} tensor to use channels_last{1} format, but got "
          "rank {2}",
          4 + is3d, is3d ? "_3d" : "", x.rank());
  return builder().layout(x, LayoutRule::ChannelsLast, {}, {}, orSame);
}

Tensor suggestedLayout(const Tensor &x, ArrayRef<Tensor> models) {
  return builder().layout(x, LayoutRule::AnySuggests, valuesOf(models));
}

Exprs readStrides(const Tensor &x) {
  std::optional<Exprs> strides = prims::knownStrides(x);
  if (!strides)
    refuse("strides that depend on a loop or a branch cannot be read");
  prims::ReadStridesOp::create(builder(), x.value());
  return *strides;
}

} // namespace thunderc::importer

//===- Builder.cpp - Making prims with inferred types ---------------------===//

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/Sequence.h"

using namespace thunderc;
using namespace thunderc::prims;

void Builder::refuse(const std::string &message) {
  llvm::report_fatal_error("invalid prim: " + llvm::Twine(message));
}

TensorType Builder::makeType(Sizes sizes, DType dtype) {
  llvm::Expected<TensorType> type = checkedType(getContext(), dtype, sizes);
  if (!type)
    refuse(toString(type.takeError()));
  return *type;
}

/// `partial` holds what the operands leave open about the result.
template <typename Op, typename... Args>
Op Builder::infer(TensorType partial, Args &&...args) {
  auto op = Op::create(*this, partial, std::forward<Args>(args)...);
  llvm::Expected<TensorType> type = op.inferType();
  if (!type) {
    op->erase();
    refuse(toString(type.takeError()));
  }
  for (Value result : op->getResults())
    result.setType(type->withoutStrides());
  return op;
}

Value Builder::full(Sizes sizes, DType dtype, mlir::Attribute real) {
  Value value = infer<FullOp>(makeType(sizes, realType(dtype)), real);
  if (is(dtype, Complexes))
    return elementwise(Function::Complex, {value, fullLike(value, 0)});
  return value;
}

Value Builder::full(Sizes sizes, DType dtype, double value) {
  return full(sizes, dtype, scalarAttr(value, dtype, getContext()));
}

Value Builder::full(Sizes sizes, DType dtype, int64_t value) {
  return full(sizes, dtype, scalarAttr(value, dtype, getContext()));
}

Value Builder::constant(Sizes sizes, DType dtype, ArrayRef<double> values) {
  return convert(infer<ConstantOp>(makeType(sizes, DType::F64),
                                   getDenseF64ArrayAttr(values)),
                 dtype);
}

Value Builder::constant(Sizes sizes, DType dtype, ArrayRef<int64_t> values) {
  return convert(infer<ConstantOp>(makeType(sizes, DType::I64),
                                   getDenseI64ArrayAttr(values)),
                 dtype);
}

Value Builder::iota(Sizes sizes, const Expr &value) {
  return infer<IotaOp>(makeType(sizes, DType::I64),
                       IndexMapAttr::get(getContext(), sizes, value));
}

Value Builder::emptyStrided(Sizes sizes, DType dtype, Sizes strides) {
  return infer<EmptyStridedOp>(makeType(sizes, dtype), strides);
}

Value Builder::elementwise(Function function, ValueRange inputs) {
  return infer<ElementwiseOp>(typeOf(inputs.back()), function, inputs);
}

Value Builder::convert(Value input, DType dtype) {
  if (dtypeOf(input) == dtype)
    return input;
  return infer<ConvertOp>(typeOf(input).withDtype(dtype), input);
}

Value Builder::bitcast(Value input, DType dtype) {
  return infer<BitcastOp>(typeOf(input).withDtype(dtype), input);
}

Value Builder::clone(Value input) {
  return infer<CloneOp>(typeOf(input), input);
}

Value Builder::layout(Value input, LayoutRule rule, ValueRange models,
                      std::optional<Sizes> parameters, bool orSame) {
  return infer<LayoutOp>(
      typeOf(input), input, rule, models,
      parameters ? ExprsAttr::get(getContext(), *parameters) : nullptr, orSame);
}

Value Builder::broadcastInDim(Value input, Sizes sizes, Dims dims) {
  return infer<BroadcastInDimOp>(makeType(sizes, dtypeOf(input)), input, dims);
}

Value Builder::broadcast(Value input, Sizes sizes) {
  if (sizesOf(input) == sizes)
    return input;
  auto rank = static_cast<int64_t>(sizes.size());
  if (typeOf(input).getRank() > rank)
    refuse("cannot broadcast shape " + str(sizesOf(input)) + " to " +
           str(sizes) + ", which has fewer dimensions");
  return broadcastInDim(
      input, sizes,
      llvm::to_vector(llvm::seq(rank - typeOf(input).getRank(), rank)));
}

Value Builder::broadcastOver(Value input, Sizes sizes, Dims dims) {
  auto kept = llvm::filter_to_vector(
      llvm::seq<int64_t>(sizes.size()),
      [&](int64_t dim) { return !llvm::is_contained(dims, dim); });
  return broadcastInDim(input, sizes, kept);
}

Value Builder::reshape(Value input, Sizes sizes, ReshapeKind kind) {
  return infer<ReshapeOp>(makeType(sizes, dtypeOf(input)), input, kind);
}

Value Builder::transpose(Value input, Dims permutation) {
  return infer<TransposeOp>(typeOf(input), input, permutation);
}

Value Builder::squeeze(Value input, Dims dims) {
  return infer<SqueezeOp>(typeOf(input), input, dims);
}

Value Builder::slice(Value input, Sizes starts, Sizes ends, Sizes steps) {
  return infer<SliceOp>(typeOf(input), input, starts, ends, steps);
}

Value Builder::reindex(Value input, Sizes sizes, Sizes indices) {
  return infer<ReindexOp>(typeOf(input), input,
                          IndexMapAttr::get(getContext(), sizes, indices));
}

Value Builder::asStrided(Value input, Sizes sizes, Sizes strides,
                         std::optional<Expr> offset) {
  return infer<AsStridedOp>(makeType(sizes, dtypeOf(input)), input, strides,
                            offset ? ExprsAttr::get(getContext(), *offset)
                                   : nullptr);
}

Value Builder::flip(Value input, Dims dims) {
  return infer<FlipOp>(typeOf(input), input, dims);
}

Value Builder::cat(ValueRange inputs, int64_t dim) {
  return infer<CatOp>(makeType({}, DType::Bool), inputs, dim);
}

Value Builder::pad(Value input, Value value, Sizes low, Sizes high,
                   Sizes interior) {
  return infer<PadOp>(typeOf(input), input, value, low, high, interior);
}

Value Builder::gather(Value input, Sizes sizes, ValueRange indices) {
  return infer<GatherOp>(makeType(sizes, dtypeOf(input)), input, indices);
}

Value Builder::scatter(Value base, Value updates, ValueRange indices,
                       std::optional<Combiner> combiner) {
  return infer<ScatterOp>(typeOf(base), base, updates, indices,
                          combiner ? CombinerAttr::get(getContext(), *combiner)
                                   : nullptr);
}

Value Builder::scatterDistinct(Value base, Value updates, ValueRange indices) {
  Value result = scatter(base, updates, indices);
  result.getDefiningOp<ScatterOp>().setDistinct(true);
  return result;
}

static SmallVector<int64_t> sorted(ArrayRef<int64_t> dims) {
  SmallVector<int64_t> result(dims);
  llvm::sort(result);
  return result;
}

Value Builder::reduce(Combiner combiner, Value input, Dims dims) {
  return infer<ReduceOp>(typeOf(input), combiner, input, sorted(dims));
}

Value Builder::dot(Value lhs, Value rhs, Dims dims,
                   std::optional<DotKind> kind) {
  return infer<DotOp>(typeOf(lhs), lhs, rhs, sorted(dims),
                      kind ? DotKindAttr::get(getContext(), *kind) : nullptr,
                      /*quantized=*/false);
}

std::pair<Value, Value> Builder::varMean(Value input, Dims dims,
                                         double correction) {
  auto op = infer<VarMeanOp>(typeOf(input), typeOf(input), input, sorted(dims),
                             llvm::APFloat(correction));
  return {op.getVariance(), op.getMean()};
}

Value Builder::scan(Combiner combiner, Value input, int64_t dim) {
  return infer<ScanOp>(typeOf(input), combiner, input, dim);
}

/// Signed integers of the input's width that are ordered as sort orders it.
static Value sortKeys(Builder &b, Value input) {
  DType dtype = dtypeOf(input);
  if (is(dtype, Complexes))
    b.refuse("sorting is not supported for complex dtypes");
  constexpr DType widths[] = {DType::I8, DType::I16, DType::I32, DType::I64};
  unsigned bits = 8 * info(dtype).bytes;
  DType keyType = widths[llvm::Log2_32(bits / 8)];
  auto number = [&](int64_t value) {
    return b.full(sizesOf(input), keyType, value);
  };
  if (dtype == keyType || dtype == DType::Bool)
    return b.convert(input, keyType);
  if (is(dtype, Integers))
    return b.elementwise(Function::Xor, {b.convert(input, keyType),
                                         number(llvm::minIntN(bits))});
  // A float's bits are a sign and a magnitude.
  Value last = number(llvm::maxIntN(bits)), whole = b.bitcast(input, keyType);
  Value magnitude = b.elementwise(Function::And, {whole, last});
  Value key = b.elementwise(
      Function::Where, {b.elementwise(Function::Lt, {whole, number(0)}),
                        b.elementwise(Function::Neg, magnitude), magnitude});
  Value real = b.convert(input, computeType(dtype));
  return b.elementwise(Function::Where,
                       {b.elementwise(Function::Ne, {real, real}), last, key});
}

/// Whether a pass over the row for each result is faster than sorting it.
static bool isWorthSelecting(DType dtype, const Expr &length,
                             const Expr &count) {
  constexpr int64_t maxPasses = 8, maxPassesOverLongRow = 2, shortRow = 1024;
  int64_t passes = count.asConstant().value_or(0);
  return info(dtype).bytes <= 4 && provablyLessEqual(length, INT32_MAX) &&
         passes > 0 && provablyLessEqual(count, length) &&
         passes <=
             (length.hint() <= shortRow ? maxPasses : maxPassesOverLongRow);
}

/// With its position in the low half, each 32-bit key is unique. So the next in
/// order is the least of those above the last.
static Value selectFirst(Builder &b, Value keys, int64_t dim, int64_t count) {
  Exprs sizes(sizesOf(keys)), kept = sizes;
  kept[dim] = 1;
  auto with = [&](Function function, Value value, int64_t number) {
    return b.elementwise(function,
                         {value, b.full(sizesOf(value), DType::I64, number)});
  };
  keys = b.elementwise(Function::Or, {with(Function::ShiftLeft, keys, 32),
                                      b.iota(sizes, axesOf(sizes)[dim])});
  SmallVector<Value> positions;
  for (Value left = keys;;) {
    Value least = b.reduce(Combiner::Min, left, dim);
    positions.push_back(b.broadcastOver(least, kept, dim));
    if (std::ssize(positions) == count)
      return with(Function::And, b.cat(positions, dim), INT32_MAX);
    Value isLater =
        b.elementwise(Function::Gt, {keys, b.broadcastOver(least, sizes, dim)});
    left = b.elementwise(
        Function::Where,
        {isLater, keys, b.full(sizes, DType::I64, Range::highest)});
  }
}

Value Builder::argsort(Value input, int64_t dim, bool descending,
                       const Expr &count) {
  Value keys = sortKeys(*this, input);
  if (descending)
    keys = elementwise(Function::Not, keys);
  auto swap = llvm::to_vector(llvm::seq(typeOf(input).getRank()));
  if (!llvm::is_contained(swap, dim))
    refuse("the dimension to sort is out of range");
  if (isWorthSelecting(dtypeOf(input), sizesOf(input)[dim], count))
    return selectFirst(*this, convert(keys, DType::I64), dim, count.hint());
  std::swap(swap[dim], swap.back());
  keys = transpose(keys, swap);
  Exprs sizes(sizesOf(keys));
  sizes.back() = count;
  return transpose(infer<ArgsortOp>(makeType(sizes, DType::I64), keys), swap);
}

void Builder::copy(Value source, Value target, ValueRange reads, bool fills) {
  if (typeOf(source).withoutStrides() != typeOf(target).withoutStrides())
    refuse("cannot write a tensor of shape " + str(sizesOf(source)) +
           " and dtype " + info(dtypeOf(source)).torchName.str() +
           " to one of shape " + str(sizesOf(target)) + " and dtype " +
           info(dtypeOf(target)).torchName.str());
  CopyOp::create(*this, source, target, reads, fills);
}

void Builder::check(Value holds, FailureKind kind, StringRef message,
                    Value culprits) {
  if (typeOf(holds).isEmpty())
    return;
  auto dims = llvm::to_vector(llvm::seq(typeOf(holds).getRank()));
  Value culprit = full({}, DType::I64, int64_t{0});
  if (culprits) {
    Value none = full(sizesOf(holds), DType::I64, Range::lowest);
    culprit = reduce(Combiner::Max,
                     elementwise(Function::Where,
                                 {holds, none, convert(culprits, DType::I64)}),
                     dims);
  }
  CheckOp::create(*this,
                  reduce(Combiner::Min, convert(holds, DType::Bool), dims),
                  culprit, kind, message);
}

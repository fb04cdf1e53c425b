//===- Inference.cpp - Result types, and what makes an op invalid ---------===//

#include "thunderc/Prims/Limits.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::LogicalResult;

using Inferred = llvm::Expected<TensorType>;

template <typename... Args>
static llvm::Error invalid(const char *format, Args &&...args) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Args>(args)...).str());
}

static std::string nameOf(DType dtype) {
  return ("torch." + info(dtype).torchName).str();
}

static std::string listOf(ArrayRef<int64_t> dims) {
  return str(Exprs(dims.begin(), dims.end()));
}

static llvm::Error checkDims(ArrayRef<int64_t> dims, int64_t rank) {
  for (auto [k, dim] : llvm::enumerate(dims)) {
    if (dim < 0 || dim >= rank)
      return invalid("dimension {0} is out of range for a tensor of {1} "
                     "dimensions",
                     dim, rank);
    if (llvm::is_contained(dims.take_front(k), dim))
      return invalid("dimension {0} appears multiple times in {1}", dim,
                     listOf(dims));
  }
  return llvm::Error::success();
}

static llvm::Error checkOnePerDim(StringRef what, size_t count, Value tensor) {
  if (count == sizesOf(tensor).size())
    return llvm::Error::success();
  return invalid("expected {0} for each of {1} dimensions, but got {2}", what,
                 sizesOf(tensor).size(), count);
}

static llvm::Error checkDtype(StringRef what, Value tensor, DType expected) {
  if (dtypeOf(tensor) == expected)
    return llvm::Error::success();
  return invalid("expected {0} to have dtype {1}, but got {2}", what,
                 nameOf(expected), nameOf(dtypeOf(tensor)));
}

static llvm::Error checkType(StringRef what, Value tensor, DType dtype,
                             ArrayRef<Expr> sizes) {
  if (sizesOf(tensor) == sizes)
    return checkDtype(what, tensor, dtype);
  return invalid("expected {0} to have shape {1}, but got {2}", what,
                 str(sizes), str(sizesOf(tensor)));
}

static llvm::Error checkKind(StringRef operation, DType dtype,
                             DTypeKinds accepted) {
  bool isExact = operation == "where" || operation == "full";
  if (is(dtype, accepted) && (!isFloat8(dtype) || isExact))
    return llvm::Error::success();
  return invalid("{0} is not supported for dtype {1}", operation,
                 nameOf(dtype));
}

static Inferred checked(TensorType model, ArrayRef<Expr> sizes,
                        const std::optional<Exprs> &strides = {}) {
  return checkedType(model.getContext(), model.getDtype(), sizes, strides);
}

#define CHECK(CALL)                                                            \
  if (llvm::Error error = (CALL))                                              \
  return error

LogicalResult prims::verifyInferredType(Operation *op) {
  Inferred type = cast<InferredOp>(op).inferType();
  if (!type)
    return mlir::emitError(op->getLoc(), toString(type.takeError()));
  for (Value result : op->getResults())
    if (typeOf(result).withoutStrides() != type->withoutStrides())
      return mlir::emitError(op->getLoc(), "expected the result type ")
             << type->withoutStrides();
  return mlir::success();
}

//===----------------------------------------------------------------------===//
// Factories
//===----------------------------------------------------------------------===//

Inferred FullOp::inferType() {
  DType dtype = getType().getDtype();
  CHECK(checkKind("full", dtype, Ordered));
  auto real = dyn_cast<mlir::FloatAttr>(getValue());
  mlir::Attribute exact =
      real ? scalarAttr(real.getValueAsDouble(), dtype, getContext())
           : scalarAttr(cast<mlir::IntegerAttr>(getValue()).getInt(), dtype,
                        getContext());
  if (exact != getValue())
    return invalid("the value is not one of {0}", nameOf(dtype));
  return getType();
}

Inferred ConstantOp::inferType() {
  auto values = cast<mlir::DenseArrayAttr>(getValues());
  CHECK(checkKind("this list of values", getType().getDtype(),
                  isa<mlir::DenseF64ArrayAttr>(values) ? Floats : Bits));
  if (getType().getNumElements() != values.size())
    return invalid("{0} values do not fill the shape {1}", values.size(),
                   str(getType().getSizes()));
  return getType();
}

Inferred IotaOp::inferType() {
  if (getMap().getIndices().size() != 1)
    return invalid("iota takes one expression");
  return checked(getType().withDtype(DType::I64), getMap().getSizes());
}

Inferred EmptyStridedOp::inferType() {
  return checked(getType(), getType().getSizes(), Exprs(getStrides()));
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

Inferred ElementwiseOp::inferType() {
  const FunctionInfo &function = info(getFunction());
  ValueRange inputs = getInputs();
  if (inputs.size() != function.arity)
    return invalid("{0} takes {1} operands, but got {2}", function.name,
                   function.arity, inputs.size());
  TensorType type = typeOf(inputs.back());
  CHECK(checkKind(function.name, type.getDtype(), function.accepts));
  if (getFunction() == Function::Complex && isHalf(type.getDtype()))
    return checkKind(function.name, type.getDtype(), Complexes);
  if (getFunction() == Function::Where) {
    CHECK(checkType("the condition", inputs[0], DType::Bool, type.getSizes()));
    inputs = inputs.drop_front();
  }
  for (Value input : inputs)
    CHECK(checkType("both operands", input, type.getDtype(), type.getSizes()));
  return type.withDtype(resultType(getFunction(), type.getDtype()));
}

Inferred ConvertOp::inferType() {
  return getType().withSizes(sizesOf(getInput()));
}

Inferred BitcastOp::inferType() {
  DType from = dtypeOf(getInput()), to = getType().getDtype();
  if (info(from).bytes != info(to).bytes || !is(from, Ordered) ||
      !is(to, Ordered))
    return invalid("cannot view {0} as {1}", nameOf(from), nameOf(to));
  return getType().withSizes(sizesOf(getInput()));
}

Inferred CloneOp::inferType() { return typeOf(getInput()); }

Inferred LayoutOp::inferType() {
  TensorType type = typeOf(getInput());
  Exprs parameters(getParameters().value_or(ArrayRef<Expr>()));
  switch (getRule()) {
  case LayoutRule::ChannelsLast:
    if (type.getRank() != 4 && type.getRank() != 5)
      return invalid("required rank 4 or 5 tensor to use channels_last "
                     "format, but got rank {0}",
                     type.getRank());
    break;
  case LayoutRule::Preserve:
  case LayoutRule::Keep:
  case LayoutRule::PreserveRows:
    if (getModels().empty() || sizesOf(getModels()[0]) != type.getSizes())
      return invalid("the rule needs a model of the same shape");
    break;
  case LayoutRule::Elementwise:
    for (Value model : getModels())
      if (typeOf(model).getRank() > type.getRank())
        return invalid("a model has more dimensions than the result");
    break;
  case LayoutRule::Order:
    CHECK(
        checkOnePerDim("a place in the layout", parameters.size(), getInput()));
    CHECK(checkDims(llvm::map_to_vector(parameters, std::mem_fn(&Expr::hint)),
                    type.getRank()));
    break;
  case LayoutRule::Strides:
    return checked(type, type.getSizes(), parameters);
  default:
    break;
  }
  return type;
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

static TensorType withoutDims(Value tensor, ArrayRef<int64_t> dims) {
  Exprs sizes;
  for (auto [dim, size] : llvm::enumerate(sizesOf(tensor)))
    if (!llvm::is_contained(dims, static_cast<int64_t>(dim)))
      sizes.push_back(size);
  return typeOf(tensor).withSizes(sizes);
}

Inferred BroadcastInDimOp::inferType() {
  ArrayRef<Expr> from = sizesOf(getInput()), to = getType().getSizes();
  CHECK(checkOnePerDim("a broadcast dimension", getDims().size(), getInput()));
  CHECK(checkDims(getDims(), getType().getRank()));
  if (!llvm::is_sorted(getDims()))
    return invalid("the broadcast dimensions {0} must be ascending",
                   listOf(getDims()));
  for (auto [size, dim] : llvm::zip_equal(from, getDims()))
    if (size != 1 && size != to[dim])
      return invalid("cannot broadcast shape {0} to {1}: size {2} must match "
                     "size {3} at non-singleton dimension {4}",
                     str(from), str(to), size, to[dim], dim);
  return typeOf(getInput()).withSizes(to);
}

Inferred ReshapeOp::inferType() {
  TensorType from = typeOf(getInput());
  // Symbolic sizes may be equal in other forms.
  Expr before = from.getNumElements(), after = getType().getNumElements();
  if (provablyLess(before, after) || provablyLess(after, before))
    return invalid("shape {0} is invalid for input of size {1}",
                   str(getType().getSizes()), from.getNumElements());
  return from.withSizes(getType().getSizes());
}

Inferred TransposeOp::inferType() {
  TensorType type = typeOf(getInput());
  CHECK(checkOnePerDim("a place in the permutation", getPermutation().size(),
                       getInput()));
  CHECK(checkDims(getPermutation(), type.getRank()));
  return type.withSizes(llvm::map_to_vector(
      getPermutation(), [&](int64_t dim) { return type.getSizes()[dim]; }));
}

Inferred SqueezeOp::inferType() {
  CHECK(checkDims(getDims(), typeOf(getInput()).getRank()));
  for (int64_t dim : getDims())
    if (const Expr &size = sizesOf(getInput())[dim]; size != 1)
      return invalid("cannot squeeze dimension {0}, whose size is {1}", dim,
                     size);
  return withoutDims(getInput(), getDims());
}

Inferred SliceOp::inferType() {
  for (ArrayRef<Expr> list : {getStarts(), getEnds(), getSteps()})
    CHECK(
        checkOnePerDim("a start, an end and a step", list.size(), getInput()));
  Exprs sizes;
  for (auto [size, start, end, step] :
       llvm::zip(sizesOf(getInput()), getStarts(), getEnds(), getSteps())) {
    if (provablyLessEqual(step, 0))
      return invalid("slice step must be positive, but got {0}", step);
    if (provablyLess(start, 0) || provablyLessEqual(size + 1, end) ||
        provablyLess(end, start))
      return invalid("the slice {0}:{1} is out of range for a dimension of "
                     "size {2}",
                     start, end, size);
    sizes.push_back(ceilDiv(end - start, step));
  }
  return typeOf(getInput()).withSizes(sizes);
}

Inferred ReindexOp::inferType() {
  CHECK(checkOnePerDim("an index", getMap().getIndices().size(), getInput()));
  return checked(typeOf(getInput()), getMap().getSizes());
}

Inferred AsStridedOp::inferType() {
  if (auto offset = getOffset();
      offset && (offset->size() != 1 || provablyLess(offset->front(), 0)))
    return invalid("invalid storage offset {0}", str(*offset));
  return checked(typeOf(getInput()), getType().getSizes(), Exprs(getStrides()));
}

Inferred StorageOffsetOp::inferType() {
  return TensorType::get(getContext(), DType::I64, {});
}

//===----------------------------------------------------------------------===//
// Movement
//===----------------------------------------------------------------------===//

Inferred FlipOp::inferType() {
  CHECK(checkDims(getDims(), typeOf(getInput()).getRank()));
  return typeOf(getInput());
}

Inferred CatOp::inferType() {
  if (getInputs().empty())
    return invalid("cat expected a non-empty list of tensors");
  TensorType first = typeOf(getInputs().front());
  auto dim = static_cast<int64_t>(getDim());
  CHECK(checkDims(dim, first.getRank()));
  Exprs sizes(first.getSizes());
  Expr total = 0;
  for (auto [k, input] : llvm::enumerate(getInputs())) {
    CHECK(checkDtype("every operand of cat", input, first.getDtype()));
    ArrayRef<Expr> own = sizesOf(input);
    if (own.size() == sizes.size())
      sizes[dim] = own[dim];
    if (own != ArrayRef(sizes))
      return invalid("sizes of tensors must match except in dimension {0}, "
                     "but tensor 0 has shape {1} and tensor {2} has {3}",
                     dim, str(first.getSizes()), k, str(own));
    total += own[dim];
    if (total.hint() > Range::highest / 2)
      break;
  }
  sizes[dim] = total;
  return checked(first, sizes);
}

Inferred PadOp::inferType() {
  CHECK(checkType("the padding value", getValue(), dtypeOf(getInput()), {}));
  for (ArrayRef<Expr> list : {getLow(), getHigh(), getInterior()})
    CHECK(checkOnePerDim("a padding", list.size(), getInput()));
  Exprs sizes;
  for (auto [size, low, high, interior] :
       llvm::zip(sizesOf(getInput()), getLow(), getHigh(), getInterior())) {
    constexpr int64_t limit = int64_t{1} << limits::elementsLog2;
    if (provablyLess(interior, 0))
      return invalid("interior padding {0} is negative", interior);
    if (std::max({std::abs(low.hint() / 2), std::abs(high.hint() / 2)}) >
            limit ||
        interior.hint() > limit / std::max<int64_t>(size.hint(), 1))
      return invalid("the padding is too large");
    sizes.push_back(low + size + max(size - 1, 0) * interior + high);
  }
  return checked(typeOf(getInput()), sizes);
}

static llvm::Error checkIndices(ValueRange indices, Value indexed,
                                ArrayRef<Expr> sizes) {
  CHECK(checkOnePerDim("an index", indices.size(), indexed));
  for (Value index : indices)
    CHECK(checkType("each index", index, DType::I64, sizes));
  return llvm::Error::success();
}

Inferred GatherOp::inferType() {
  CHECK(checkIndices(getIndices(), getInput(), getType().getSizes()));
  return getType().withDtype(dtypeOf(getInput()));
}

static llvm::Error checkCombiner(Combiner combiner, DType dtype) {
  return checkKind(stringifyCombiner(combiner), dtype,
                   info(functionOf(combiner)).accepts);
}

Inferred ScatterOp::inferType() {
  CHECK(checkIndices(getIndices(), getBase(), sizesOf(getUpdates())));
  CHECK(checkDtype("the source", getUpdates(), dtypeOf(getBase())));
  if (std::optional<Combiner> combiner = getCombiner())
    CHECK(checkCombiner(*combiner, dtypeOf(getBase())));
  return typeOf(getBase());
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static Inferred reducedType(Value input, ArrayRef<int64_t> dims) {
  CHECK(checkDims(dims, typeOf(input).getRank()));
  if (!llvm::is_sorted(dims))
    return invalid("the reduced dimensions {0} must be ascending",
                   listOf(dims));
  return withoutDims(input, dims);
}

Inferred ReduceOp::inferType() {
  CHECK(checkCombiner(getCombiner(), dtypeOf(getInput())));
  bool isExtreme =
      getCombiner() == Combiner::Max || getCombiner() == Combiner::Min;
  for (auto [dim, size] : llvm::enumerate(sizesOf(getInput())))
    if (isExtreme && size == 0 &&
        llvm::is_contained(getDims(), static_cast<int64_t>(dim)))
      return invalid("{0}: expected reduction dim {1} to have non-zero size, "
                     "since an empty dimension has no extreme",
                     stringifyCombiner(getCombiner()), dim);
  return reducedType(getInput(), getDims());
}

Inferred DotOp::inferType() {
  CHECK(checkKind("a product of tensors", dtypeOf(getLhs()), Numbers));
  CHECK(checkType("both operands", getRhs(), dtypeOf(getLhs()),
                  sizesOf(getLhs())));
  return reducedType(getLhs(), getDims());
}

Inferred VarMeanOp::inferType() {
  CHECK(checkKind("var", dtypeOf(getInput()), Floats));
  return reducedType(getInput(), getDims());
}

Inferred ScanOp::inferType() {
  CHECK(checkCombiner(getCombiner(), dtypeOf(getInput())));
  CHECK(
      checkDims(static_cast<int64_t>(getDim()), typeOf(getInput()).getRank()));
  return typeOf(getInput());
}

Inferred ArgsortOp::inferType() {
  Exprs sizes(sizesOf(getKeys()));
  if (!llvm::is_contained({DType::I8, DType::I16, DType::I32, DType::I64},
                          dtypeOf(getKeys())))
    return invalid("the keys must be signed integers");
  if (sizes.empty() || getType().getRank() == 0 ||
      provablyLess(sizes.back(), getType().getSizes().back()))
    return invalid("selected index k out of range for keys of shape {0}",
                   str(sizes));
  sizes.back() = getType().getSizes().back();
  return typeOf(getKeys()).withSizes(sizes).withDtype(DType::I64);
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

static LogicalResult report(Operation *op, llvm::Error error) {
  if (error)
    return mlir::emitError(op->getLoc(), toString(std::move(error)));
  return mlir::success();
}

LogicalResult CopyOp::verify() {
  return report(*this, checkType("the source", getSource(),
                                 dtypeOf(getTarget()), sizesOf(getTarget())));
}

LogicalResult CommitOp::verify() {
  if (!isa<mlir::BlockArgument>(getTarget()))
    return report(*this, invalid("the target must be an argument"));
  return report(*this, checkType("the source", getSource(),
                                 dtypeOf(getTarget()), sizesOf(getTarget())));
}

LogicalResult CheckOp::verify() {
  return report(
      *this,
      llvm::joinErrors(checkType("the condition", getHolds(), DType::Bool, {}),
                       checkType("the culprit", getCulprit(), DType::I64, {})));
}

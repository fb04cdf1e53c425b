//===- Matrices.cpp - The weights that are worth quantising ---------------===//

#include "Quantize/Matrices.h"
#include "Running/FloatResults.h"
#include "Weights/Prepare.h"
#include "Weights/Values.h"

#include "thunderc/Prims/Entry.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/xxhash.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::func::FuncOp;

/// Smaller weights save nothing, and are often the sensitive ones.
static constexpr int64_t minElements = 4096, minColumns = 16;

static bool isNarrowable(DType dtype) {
  return dtype == DType::F32 || isHalf(dtype);
}

static Source beforeCasts(Value tensor, ArrayRef<Expr> index) {
  Source source = Source::of(tensor, index);
  auto cast = source.tensor.getDefiningOp<ConvertOp>();
  return cast && isNarrowable(dtypeOf(cast.getInput()))
             ? beforeCasts(cast.getInput(), source.index)
             : source;
}

/// Visits each large constant of floats that a call multiplies or looks up.
static void forEachFactor(mlir::ModuleOp module,
                          function_ref<void(mlir::OpOperand &, Source)> visit) {
  llvm::DenseSet<Value> constants = findConstants(module);
  module.walk([&](Operation *op) {
    if (!isa<DotOp, GatherOp>(op) || constants.contains(op->getResult(0)))
      return;
    for (mlir::OpOperand &operand :
         op->getOpOperands().take_front(isa<DotOp>(op) ? 2 : 1)) {
      Value tensor = operand.get();
      Source source = beforeCasts(tensor, axesOf(sizesOf(tensor)));
      if (constants.contains(source.tensor) && isNarrowable(dtypeOf(tensor)) &&
          typeOf(source.tensor).getNumElements().hint() >= minElements)
        visit(operand, source);
    }
  });
}

WeightOp thunderc::weightOf(Builder &b, StringRef name, DType dtype,
                            ArrayRef<Expr> sizes) {
  auto type = TensorType::get(b.getContext(), dtype, sizes);
  return WeightOp::create(b, type, name,
                          type.withStrides(contiguousStrides(sizes)), nullptr);
}

const StoredTensor &thunderc::addTensor(WeightMatches &weights,
                                        const std::string &name, DType dtype,
                                        ArrayRef<Expr> sizes, StringRef bytes) {
  std::shared_ptr owner = llvm::MemoryBuffer::getMemBufferCopy(bytes);
  auto shape = llvm::map_range(sizes, std::mem_fn(&Expr::hint));
  return weights[name] = {.name = name,
                          .dtypeName = info(dtype).name.upper(),
                          .dtype = dtype,
                          .shape = {shape.begin(), shape.end()},
                          .bytes = owner->getBuffer(),
                          .owners = {owner}};
}

/// The ops that a constant is computed by, in order.
static void addSources(Value tensor, llvm::SetVector<Operation *> &ops) {
  Operation *op = tensor.getDefiningOp();
  if (ops.contains(op))
    return;
  for (Value operand : op->getOperands())
    addSources(operand, ops);
  ops.insert(op);
}

/// The largest weight behind a constant. Null for a table that a formula makes
/// from a few values.
static WeightOp findOrigin(Value tensor) {
  constexpr int64_t maxGrowth = 8;
  llvm::SetVector<Operation *> ops;
  addSources(tensor, ops);
  auto size = [](Value value) { return typeOf(value).getNumElements().hint(); };
  WeightOp largest;
  for (Operation *op : ops)
    if (auto weight = dyn_cast<WeightOp>(op);
        weight && (!largest || size(weight) > size(largest)))
      largest = weight;
  return largest && size(largest) * maxGrowth >= size(tensor) ? largest
                                                              : nullptr;
}

bool thunderc::markQuantizedProducts(mlir::ModuleOp module) {
  bool found = false;
  forEachFactor(module, [&](mlir::OpOperand &operand, const Source &source) {
    auto dot = dyn_cast<DotOp>(operand.getOwner());
    WeightOp origin = findOrigin(source.tensor);
    if (dot && origin && is(dtypeOf(origin), Integers))
      dot.setQuantized(found = true);
  });
  return found;
}

llvm::Error thunderc::evaluateFactors(mlir::ModuleOp module,
                                      WeightMatches &weights) {
  llvm::MapVector<Value, WeightOp> factors;
  forEachFactor(module, [&](mlir::OpOperand &, const Source &source) {
    if (!source.tensor.getDefiningOp<WeightOp>())
      if (WeightOp origin = findOrigin(source.tensor);
          origin && isNarrowable(dtypeOf(origin)))
        factors[source.tensor] = origin;
  });
  if (factors.empty())
    return llvm::Error::success();

  Builder b(module.getLoc(), module.getContext());
  mlir::OwningOpRef<mlir::ModuleOp> side = mlir::ModuleOp::create(b.getLoc());
  b.setInsertionPointToEnd(side->getBody());
  auto function =
      FuncOp::create(b, mainFunctionName, b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  llvm::SetVector<Operation *> ops;
  for (Value factor : factors.keys())
    addSources(factor, ops);
  mlir::IRMapping copies;
  for (Operation *op : ops)
    b.OpBuilder::clone(*op, copies);
  mlir::func::ReturnOp::create(b);
  Signature{.arguments = {.kind = Tree::Kind::Tuple}}.write(function);
  returnAsFloats(function,
                 llvm::map_to_vector(factors.keys(), [&](Value factor) {
                   return copies.lookup(factor);
                 }));

  auto program = buildForFloats(*side, baselineCpu, weights);
  if (!program)
    return program.takeError();
  llvm::DenseMap<uint64_t, std::string> names;
  return visitFloats(
      *program, 0, {}, [&](size_t number, ArrayRef<float> values) {
        auto [factor, origin] = factors.begin()[number];
        StringRef bytes(reinterpret_cast<const char *>(values.data()),
                        values.size() * sizeof(float));
        // Each entry has its own copy of the ops, but all need just one weight.
        std::string &name = names[llvm::hash_combine(
            llvm::xxh3_64bits(bytes), factor.getType().getAsOpaquePointer())];
        if (name.empty()) {
          name = WeightName::parse(origin.getName()).parameter.str() +
                 derivedMark + std::to_string(number);
          addTensor(weights, name, DType::F32, sizesOf(factor), bytes);
        }
        b.setInsertionPointAfterValue(factor);
        factor.replaceAllUsesWith(b.convert(
            weightOf(b, name, DType::F32, sizesOf(factor)), dtypeOf(factor)));
      });
}

/// How a site reads its weight, if that is by rows.
static std::optional<Matrix> matrixOf(mlir::OpOperand &operand,
                                      const Source &source) {
  ArrayRef<Expr> sizes = sizesOf(operand.get()), own = sizesOf(source.tensor);
  auto dot = dyn_cast<DotOp>(operand.getOwner());
  SmallVector<int64_t> summed(dot ? dot.getDims()
                                  : ArrayRef<int64_t>(std::ssize(sizes) - 1));
  if (summed.empty())
    return std::nullopt;
  int64_t channel = *std::ranges::max_element(
      summed, {}, [&](int64_t axis) { return sizes[axis].hint(); });
  Matrix matrix{source.tensor.getDefiningOp<WeightOp>(), {}, 1, 1, false};
  SmallVector<int64_t> taps, channels;
  for (auto [dim, position] : llvm::enumerate(source.index)) {
    bool isSummed = llvm::any_of(
        summed, [&](int64_t axis) { return position.usesAxis(axis); });
    (position.usesAxis(channel) ? channels
     : isSummed                 ? taps
                                : matrix.order)
        .push_back(static_cast<int64_t>(dim));
    (isSummed ? matrix.columns : matrix.rows) *= own[dim].hint();
  }
  if (channels.size() != 1 || matrix.columns < minColumns)
    return std::nullopt;
  matrix.order.append(taps);
  matrix.order.append(channels);
  matrix.hasTaps = !taps.empty();
  matrix.sites.push_back({&operand, source, channel});
  return matrix;
}

/// A table that is only looked up in is an embedding if it was learned and has
/// rows. A buffer or a constant holds exact values, such as rotary angles.
static bool isExactTable(const Matrix &matrix) {
  StringRef name = WeightOp(matrix.weight).getName();
  return llvm::none_of(matrix.sites,
                       [](const Site &site) {
                         return isa<DotOp>(site.operand->getOwner());
                       }) &&
         (matrix.rows == 1 || name.starts_with("b_") || name.starts_with("c_"));
}

std::vector<Matrix> thunderc::findMatrices(mlir::ModuleOp module) {
  std::vector<Matrix> matrices;
  llvm::StringMap<size_t> places;
  forEachFactor(module, [&](mlir::OpOperand &operand, const Source &source) {
    auto weight = source.tensor.getDefiningOp<WeightOp>();
    std::optional<Matrix> matrix =
        weight ? matrixOf(operand, source) : std::nullopt;
    if (!matrix)
      return;
    auto [place, isNew] = places.try_emplace(weight.getName(), matrices.size());
    if (isNew)
      matrices.push_back(std::move(*matrix));
    else
      matrices[place->second].sites.append(matrix->sites);
  });
  llvm::erase_if(matrices, isExactTable);
  return matrices;
}

std::unique_ptr<float[]> Matrix::load(const WeightMatches &weights) const {
  const StoredTensor &tensor = tensorOf(weight, weights);
  std::unique_ptr<float[]> stored = widen(tensor);
  if (llvm::is_sorted(order))
    return stored;
  auto ordered = std::make_unique_for_overwrite<float[]>(rows * columns);
  Exprs strides = contiguousStrides(sizesOf(WeightOp(weight)));
  float *next = ordered.get();
  auto copy = [&](auto &self, ArrayRef<int64_t> dims,
                  const float *from) -> void {
    int64_t stride = strides[dims.front()].hint();
    for (int64_t k : llvm::seq(tensor.shape[dims.front()]))
      if (dims.size() == 1)
        *next++ = from[k * stride];
      else
        self(self, dims.drop_front(), from + k * stride);
  };
  copy(copy, order, stored.get());
  return ordered;
}

//===- Formats.cpp - Choosing each weight's format ------------------------===//

#include "Quantize/Formats.h"
#include "Quantize/Images.h"

#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::prims;
using kernel::DotInstruction;

static constexpr int64_t nibbleGroup = 32;
/// With fewer rows, a product is likely a router or a classifier, where a small
/// error can change a decision.
static constexpr int64_t minNibbleRows = 64;
/// Relative errors past which a weight gets more bits. They are about twice
/// and four times what normally distributed values have.
static constexpr double maxNibbleError = 0.18, maxByteError = 0.035;
/// With fewer rows of activations, a product waits for its weight's bytes, so
/// rounding them to 8 bits would gain nothing.
static constexpr int64_t minRowsOfBytes = 32;

/// The products whose errors reach a result with no other product between.
static llvm::DenseSet<Operation *> findLastProducts(mlir::ModuleOp module) {
  llvm::SetVector<Operation *> reached;
  module.walk([&](mlir::func::ReturnOp op) { reached.insert(op); });
  llvm::DenseSet<Operation *> last;
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next];
    // A sum with an earlier product's result is a residual connection.
    auto isResidual = [](Operation *add) {
      return llvm::none_of(add->getOperands(), [](Value term) {
        return term.getDefiningOp<BroadcastInDimOp>();
      });
    };
    auto elementwise = dyn_cast<ElementwiseOp>(op);
    if (isa<DotOp>(op))
      last.insert(op);
    else if (!elementwise || elementwise.getFunction() != Function::Add ||
             !isResidual(op))
      for (Value operand : op->getOperands())
        if (Operation *source = operand.getDefiningOp())
          reached.insert(source);
  }
  return last;
}

/// The instruction for unsigned bytes that a CPU's products take, if any.
static const DotInstruction *findByteDot(kernel::CpuAttr cpu) {
  for (const DotInstruction &dot : kernel::dotInstructions)
    if (dot.lhs == DType::U8 && cpu.hasFeature(dot.feature))
      return &dot;
  return nullptr;
}

Formats::Formats(mlir::ModuleOp module, const Cpu &cpu, const Options &options)
    : options(options), lastProducts(findLastProducts(module)) {
  if (options.gpu)
    return;
  for (const Cpu &each :
       llvm::concat<const Cpu>(ArrayRef(cpu), ArrayRef(options.olderCpus)))
    if (const DotInstruction *dot =
            findByteDot(each.describe(module.getContext()))) {
      hasBytes = true;
      wantsLightRuns |= dot->form == DotInstruction::Runs;
    }
}

bool Formats::suitsNibbles(const Matrix &matrix) const {
  return matrix.columns % nibbleGroup == 0 && matrix.rows >= minNibbleRows &&
         !matrix.hasTaps && llvm::none_of(matrix.sites, [&](const Site &site) {
           auto dot = dyn_cast<DotOp>(site.operand->getOwner());
           return dot && (lastProducts.contains(dot) ||
                          dot.getKind() == DotKind::Convolution);
         });
}

/// The fewest rows of activations that a product may have.
static int64_t countRows(const Site &site) {
  int64_t rows = 1;
  for (auto [axis, size] : llvm::enumerate(sizesOf(site.operand->get())))
    if (llvm::none_of(site.source.index,
                      [&](const Expr &e) { return e.usesAxis(axis); }))
      rows *= std::max<int64_t>(size.range().min, 1);
  return rows;
}

bool Formats::suitsRowsOfBytes(const Matrix &matrix) const {
  return hasBytes && matrix.moments.rows > 0 && !matrix.hasTaps &&
         matrix.columns % kernel::runTerms == 0 &&
         llvm::all_of(matrix.sites, [&](const Site &site) {
           return isa<DotOp>(site.operand->getOwner()) &&
                  countRows(site) >= minRowsOfBytes;
         });
}

std::optional<Rounded>
Formats::roundForFixedScales(const Matrix &matrix,
                             std::vector<float> values) const {
  std::vector<float> factors = chooseFactors(matrix, values);
  if (factors.empty())
    return std::nullopt;
  for (size_t first = 0; first < values.size(); first += factors.size())
    for (auto [channel, factor] : llvm::enumerate(factors))
      values[first + channel] /= factor;
  Rounded rounded = roundMatrix(values, matrix.columns, 8, matrix.columns,
                                matrix.moments.times(factors), wantsLightRuns);
  rounded.factors = std::move(factors);
  rounded.isForBytes = true;
  return rounded;
}

std::optional<Rounded> Formats::round(const Matrix &matrix,
                                      const WeightMatches &weights) const {
  std::unique_ptr<float[]> memory = matrix.load(weights);
  ArrayRef values(memory.get(), matrix.rows * matrix.columns);
  // Past this, sums of their squares could overflow.
  if (!llvm::all_of(values, [](float x) { return std::abs(x) < 0x1p50F; }))
    return std::nullopt;
  if (options.quantize->bits == 4 && suitsNibbles(matrix))
    if (Rounded rounded =
            roundMatrix(values, matrix.columns, 4, nibbleGroup, matrix.moments);
        rounded.error <= maxNibbleError)
      return rounded;
  if (!options.gpu && suitsFixedScales(matrix))
    if (std::optional<Rounded> rounded = roundForFixedScales(matrix, values);
        rounded && rounded->error <= maxByteError)
      return rounded;
  if (suitsRowsOfBytes(matrix))
    if (Rounded rounded = roundMatrix(values, matrix.columns, 8, matrix.columns,
                                      matrix.moments, wantsLightRuns);
        std::hypot(rounded.error, matrix.moments.errorInBytes()) <=
        maxByteError) {
      rounded.isForBytes = true;
      return rounded;
    }
  int64_t group =
      matrix.hasTaps ? matrix.columns : chooseGroup(values, matrix.columns);
  Rounded rounded =
      roundMatrix(values, matrix.columns, 8, group, matrix.moments);
  return rounded.error <= maxByteError ? std::optional(std::move(rounded))
                                       : std::nullopt;
}

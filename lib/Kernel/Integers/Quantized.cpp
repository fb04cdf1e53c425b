//===- Quantized.cpp - A tensor as scaled integers ------------------------===//

#include "Integers/Quantized.h"

#include "thunderc/Kernel/Product.h"
#include "thunderc/Prims/Ranges.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;

/// Whole numbers up to this are exact in f32, and so are their differences.
static constexpr Range exact{-(1 << 22), 1 << 22};

/// Goes back through views, and through casts that keep every integer.
static Source beforeCasts(Value tensor, ArrayRef<Expr> index) {
  Source source = Source::of(tensor, index);
  auto cast = source.tensor.getDefiningOp<ConvertOp>();
  if (!cast || !is(dtypeOf(cast.getInput()), Integers))
    return source;
  DType to = dtypeOf(cast);
  Source before = beforeCasts(cast.getInput(), source.index);
  // A signed type of 32 bits or more, f32 too, holds all that is `exact`.
  bool isWide = info(to).bytes >= 4 && info(to).isSigned;
  return isWide || (is(to, Integers) &&
                    rangeOf(before.tensor).isWithin(limitsOf(to)))
             ? before
             : source;
}

static std::optional<Range> smallRangeOf(const Source &source) {
  std::optional<Range> range;
  if (is(dtypeOf(source.tensor), Integers))
    range = rangeOf(source.tensor);
  return range && range->isWithin(exact) ? range : std::nullopt;
}

static SmallVector<Source, 2> operandsOf(const Source &x, Function function) {
  auto op = x.tensor.getDefiningOp<ElementwiseOp>();
  if (!op || op.getFunction() != function)
    return {};
  return llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) {
    Source source = Source::of(operand, x.index);
    // A constant changes along no axis.
    if (source.tensor.getDefiningOp<FullOp>())
      source.index = Exprs(source.index.size());
    return source;
  });
}

/// codes, or codes - zero
static std::optional<Quantized> asLevels(const Source &levels) {
  Quantized found{.codes = beforeCasts(levels.tensor, levels.index)};
  DType dtype = dtypeOf(found.codes.tensor);
  std::optional<Range> ofZero = Range{0, 0};
  if (auto terms = operandsOf(found.codes, Function::Sub);
      !terms.empty() && info(dtype).bytes >= 4 && info(dtype).isSigned) {
    found.codes = beforeCasts(terms[0].tensor, terms[0].index);
    found.zero = beforeCasts(terms[1].tensor, terms[1].index);
    ofZero = isZero(found.zero.tensor) ? ofZero : smallRangeOf(found.zero);
  }
  std::optional<Range> ofCodes = smallRangeOf(found.codes);
  if (!ofCodes || !ofZero)
    return std::nullopt;
  if (*ofZero == Range{0, 0})
    found.zero = {};
  found.codeRange = *ofCodes;
  found.levelRange = {ofCodes->min - ofZero->max, ofCodes->max - ofZero->min};
  return found;
}

/// Whether it is a literal so large or so small that a level times it could
/// overflow or lose bits.
static bool isExtreme(Value scale) {
  auto full = scale.getDefiningOp<FullOp>();
  double size =
      full ? std::abs(cast<mlir::FloatAttr>(full.getValue()).getValueAsDouble())
           : 1;
  return !(size >= 0x1p-100 && size <= 0x1p100);
}

std::optional<Quantized> Quantized::of(Value tensor) {
  Source whole = Source::of(tensor);
  // With scales in f64, the formula is rounded to f32 afterwards.
  if (auto cast = whole.tensor.getDefiningOp<ConvertOp>();
      cast && dtypeOf(cast.getInput()) == DType::F64 &&
      dtypeOf(cast) == DType::F32)
    whole = Source::of(cast.getInput(), whole.index);
  auto factors = operandsOf(whole, Function::Mul);
  if (factors.empty() || !is(dtypeOf(tensor), Floats))
    return asLevels(whole);
  for (int side : {0, 1})
    if (std::optional<Quantized> found = asLevels(factors[side]);
        found && !isExtreme(factors[1 - side].tensor)) {
      found->scale = factors[1 - side];
      return found;
    }
  return std::nullopt;
}

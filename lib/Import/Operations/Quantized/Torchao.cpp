//===- Torchao.cpp - torchao's operators, with a scale for each block -----===//

#include "Operations/Quantized/Levels.h"
#include "Values/Precision.h"

namespace thunderc::importer {

namespace {
/// A tensor as [blocks, block, blocks, block, ...].
struct Blocks {
  Blocks(const Tensor &x, ArrayRef<Expr> block) {
    require(std::ssize(block) == x.rank(),
            "the block size {0} does not suit shape {1}", block, x.shape());
    for (auto [size, own] : llvm::zip_equal(x.shape(), block)) {
      Expr count = own == size ? 1 : floorDiv(size, own);
      require(demandEqual(count * own, size),
              "the block size {0} does not divide shape {1}", block, x.shape());
      counts.push_back(count);
      within.push_back(std::ssize(shape) + 1);
      shape.append({count, own});
    }
    values = x.reshape(shape);
  }
  /// Makes a value for each block broadcast against those.
  Tensor spread(const Tensor &each) const {
    require(demandEqual(each.numel(), product(counts)),
            "expected a value for each of {0} blocks, but got shape {1}",
            counts, each.shape());
    return keepDims(each.reshape(counts), within, std::ssize(shape));
  }

  Tensor values;
  Exprs shape, counts;
  Ints within;
};
} // namespace

static Tensor quantize(Tensor x, Exprs block, Tensor scale, MaybeTensor zero,
                       DType dtype, MaybeInt low, MaybeInt high) {
  Blocks blocks(x, block);
  Tensor levels = round(times(blocks.values, reciprocal(blocks.spread(scale))));
  if (zero && zero->numel() != 0)
    levels = levels + blocks.spread(*zero);
  return layoutLike(
      clampTo(levels, levelsOf(dtype, low, high)).to(dtype).reshape(x.shape()),
      x);
}

static Tensor dequantize(Tensor x, Exprs block, Tensor scale, MaybeTensor zero,
                         DType, Object, Object, MaybeDType wanted) {
  DType dtype = wanted.value_or(DType::F32);
  Blocks blocks(x, block);
  Tensor levels = blocks.values.to(dtype);
  if (zero)
    levels = levels - blocks.spread(*zero).to(dtype);
  return layoutLike(
      (levels * blocks.spread(scale)).to(dtype).reshape(x.shape()), x);
}

static Tensors chooseParameters(Tensor x, StringRef mapping, Exprs block,
                                DType dtype, MaybeInt lowest, MaybeInt highest,
                                std::optional<double> eps, MaybeDType ofScale,
                                MaybeDType ofZero, bool keepdim) {
  requireKind(x.dtype(), Floats);
  require(
      llvm::is_contained(
          {"SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR", "ASYMMETRIC"}, mapping),
      "unsupported mapping type '{0}'", mapping);
  Range levels = levelsOf(dtype, lowest, highest);
  Blocks blocks(x, block);
  auto [low, high] = spanOver(blocks.values, blocks.within);
  Tensor scale = mapping == "ASYMMETRIC" ? over(high - low, stepsIn(levels))
                 : mapping == "SYMMETRIC"
                     ? over(maximum(-low, high), stepsIn(levels) / 2)
                     : maximum(over(low, levels.min), over(high, levels.max));
  scale = maximum(scale, eps.value_or(smallestNormal(x.dtype())));
  Tensor zero = fullLike(scale, (levels.max + levels.min + 1) / 2);
  // The second clamp changes nothing, but tells later passes the range.
  if (mapping == "ASYMMETRIC")
    zero =
        clampTo(clampTo(levels.min - round(low / scale), levels).to(DType::I32),
                levels);

  // Without keepdim, a block that spans a dimension takes it away.
  Exprs shape;
  for (auto [count, size] : llvm::zip_equal(blocks.counts, block))
    if (keepdim || count != 1 || size == 1)
      shape.push_back(count);
  if (!keepdim && llvm::all_of(block, [](auto &size) { return size == 1; }))
    refuse("blocks of one element are not supported");
  return {scale.reshape(shape).to(ofScale.value_or(x.dtype())),
          zero.reshape(shape).to(ofZero.value_or(zero.dtype()))};
}

static Tensor chooseFloat8Scale(Tensor x, Exprs block, MaybeDType dtype,
                                MaybeDType ofScale, MaybeTensor low,
                                MaybeTensor high) {
  require(ofScale.value_or(DType::F32) == DType::F32,
          "only a float32 scale is supported");
  Blocks blocks(x, block);
  Tensor largest = amax(abs(blocks.values), blocks.within);
  largest = low ? maximum(largest, *low) : largest;
  largest = high ? minimum(largest, *high) : largest;
  return over(largest, largestFloat(dtype.value_or(DType::F8E4M3)))
      .to(DType::F32);
}

/// Applies a scale that broadcasts, or that has a value for each block.
static Tensor withScale(Function function, const Tensor &x,
                        const Tensor &scale) {
  Tensor wide = x.to(DType::F32);
  if (scale.rank() != x.rank())
    return apply(function, {wide, scale});
  Exprs block;
  for (auto [size, count] : llvm::zip_equal(x.shape(), scale.shape()))
    block.push_back(size == count ? 1 : floorDiv(size, count));
  Blocks blocks(wide, block);
  return apply(function, {blocks.values, blocks.spread(scale)})
      .reshape(x.shape());
}

void addTorchao(Table &table) {
#define LEVELS "Scalar? quant_min=None, Scalar? quant_max=None"
#define OPERANDS                                                               \
  "(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, "
  table.laidOut("torchao.quantize_affine" OPERANDS
                "ScalarType output_dtype, " LEVELS ")",
                quantize);
  table.laidOut("torchao.dequantize_affine" OPERANDS
                "ScalarType input_dtype, " LEVELS
                ", ScalarType? output_dtype=None)",
                dequantize);
  table.add("torchao.choose_qparams_affine(Tensor input, str mapping_type, "
            "SymInt[] block_size, ScalarType target_dtype, " LEVELS
            ", float? eps=None, ScalarType? scale_dtype=None, ScalarType? "
            "zero_point_dtype=None, bool keepdim=False)",
            chooseParameters);
#undef OPERANDS
#undef LEVELS
  table.add("torchao.choose_scale_float8(Tensor tensor, SymInt[] block_size, "
            "ScalarType? float8_dtype=None, ScalarType? scale_dtype=None, "
            "float? hp_value_lb=None, float? hp_value_ub=None)",
            chooseFloat8Scale);
  table.laidOut("torchao.quantize_affine_float8_non_decomposed(Tensor tensor, "
                "Tensor scale, ScalarType? float8_dtype=None)",
                [](Tensor x, Tensor scale, MaybeDType wanted) {
                  DType dtype = wanted.value_or(DType::F8E4M3);
                  double limit = largestFloat(dtype);
                  Tensor y = withScale(Function::Div, x, scale);
                  return layoutLike(
                      minimum(maximum(y, -limit), limit).to(dtype), x);
                });
  table.laidOut(
      "torchao.dequantize_affine_float8_non_decomposed(Tensor "
      "tensor, Tensor scale, ScalarType? output_dtype=None)",
      [](Tensor x, Tensor scale, MaybeDType dtype) {
        return layoutLike(
            withScale(Function::Mul, x, scale).to(dtype.value_or(DType::F32)),
            x);
      });
}

} // namespace thunderc::importer

//===- Replace.cpp - Codes and scales in place of a weight ----------------===//

#include "Quantize/Replace.h"
#include "Quantize/DerivedWeights.h"
#include "Quantize/Images.h"
#include "Quantize/Runs.h"

#include "thunderc/Kernel/Calibrated.h"
#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Prims/Strides.h"

using namespace thunderc;
using namespace thunderc::prims;

/// Lets a product round its activations. In a mixture of experts, the weights
/// reach it through a gather.
static void markProducts(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    dot.setQuantized(true);
  else if (isa<GatherOp, IndexingOp, ConvertOp>(op))
    llvm::for_each(op->getUsers(), markProducts);
}

SmallVector<StoredTensor, 3> thunderc::replaceWeight(Matrix &matrix,
                                                     const Rounded &rounded,
                                                     WeightMatches &weights) {
  Exprs sizes = llvm::map_to_vector<4>(
      matrix.order, [&](int64_t dim) { return sizesOf(matrix.weight)[dim]; });
  Exprs ofScales{matrix.rows, matrix.columns / rounded.group};
  std::string name = derivedPrefixOf(matrix.weight);
  SmallVector<StoredTensor, 3> tensors{
      addTensor(weights, name + "codes", DType::I8, sizes,
                bytesOf(rounded.codes)),
      addTensor(weights, name + "scales", DType::BF16, ofScales,
                bytesOf(rounded.scales))};
  bool hasFactors = !rounded.factors.empty();
  if (hasFactors)
    tensors.push_back(addTensor(weights, name + "factors", DType::F32,
                                sizes.back(), bytesOf(rounded.factors)));
  if (rounded.isForBytes)
    tensors.push_back(
        addTensor(weights, name + "for_bytes", DType::Bool, {}, "\1"));
  // The codes may be from a file that was made for another CPU.
  bool isLight = rounded.isForBytes &&
                 matrix.channels() % kernel::runTerms == 0 &&
                 hasLightRuns(rounded.codes);
  int64_t highest = llvm::maxIntN(rounded.bits);
  Expr place = Layout{sizes, contiguousStrides(sizes)}.offsetOf(axesOf(sizes));
  llvm::DenseMap<Value, Value> dequantized;
  for (const Site &site : matrix.sites) {
    Value &wide = dequantized[site.source.tensor];
    if (!wide) {
      Builder b(site.source.tensor.getDefiningOp());
      WeightOp codes = weightOf(b, name + "codes", DType::I8, sizes);
      codes.setRange({{-highest - 1, highest}});
      if (rounded.isForBytes)
        codes->setAttr(kernel::forBytesAttrName, b.getUnitAttr());
      if (isLight)
        codes->setAttr(kernel::lightRunsAttrName, b.getUnitAttr());
      Value scales = b.reindex(
          b.convert(weightOf(b, name + "scales", DType::BF16, ofScales),
                    DType::F32),
          sizes,
          {floorDiv(place, matrix.columns),
           floorDiv(mod(place, matrix.columns), rounded.group)});
      wide =
          b.elementwise(Function::Mul, {b.convert(codes, DType::F32), scales});
    }
    Operation *user = site.operand->getOwner();
    Builder b(user);
    if (hasFactors) {
      Builder top(site.source.tensor.getDefiningOp());
      Image::of(site, matrix)
          ->multiply(b,
                     weightOf(top, name + "factors", DType::F32, sizes.back()));
    }
    Value old = site.operand->get();
    site.operand->set(
        b.reindex(b.convert(wide, dtypeOf(old)), sizesOf(old),
                  llvm::map_to_vector(matrix.order, [&](int64_t dim) {
                    return site.source.index[dim];
                  })));
    markProducts(user);
  }
  return tensors;
}

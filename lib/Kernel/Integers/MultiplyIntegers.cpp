//===- MultiplyIntegers.cpp - Quantised products and their weights --------===//

#include "Integers/IntegerProduct.h"
#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ranges.h"
#include "thunderc/Prims/UniqueOps.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_MULTIPLYINTEGERS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::func::FuncOp;
using prims::dtypeOf;

/// Fewer codes than this may as well take a byte each.
static constexpr int64_t minNibbles = 256;

/// The formats that products have chosen, by the weights' names.
using Formats = llvm::DenseMap<mlir::Attribute, WordFormat>;

static bool hasBytes(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value operand) {
    return dtypeOf(operand) == DType::I8 || dtypeOf(operand) == DType::U8;
  });
}

static void multiply(FuncOp function, const TargetTraits &traits,
                     Formats &formats) {
  llvm::DenseSet<Value> constants = prims::findConstants(function);
  Gains gains(constants);
  function.walk([&](prims::DotOp dot) {
    if (constants.contains(dot) ||
        (dtypeOf(dot) != DType::F32 && dtypeOf(dot) != DType::I32))
      return;
    std::optional<IntegerProduct> product = IntegerProduct::of(
        dot, constants.contains(dot.getLhs()) ? 0 : 1, traits.integerDots);
    if (!product)
      return;
    if (prims::WeightOp weight = product->findPlainWeight())
      formats.try_emplace(weight.getNameAttr(), product->format);
    dot.replaceAllUsesWith(product->build(gains));
  });
}

/// The format that a product has chosen, or else nibbles if the codes fit them.
static std::optional<WordFormat> formatOf(prims::WeightOp weight,
                                          const Formats &formats) {
  if (auto chosen = formats.find(weight.getNameAttr()); chosen != formats.end())
    return chosen->second;
  Range range = prims::rangeOf(weight);
  ArrayRef<Expr> sizes = prims::sizesOf(weight);
  if (info(dtypeOf(weight)).bytes == 1 && weight.getRange() &&
      fitsNibble(range) && product(sizes).hint() >= minNibbles &&
      provablyDivides(2, sizes.back()))
    return WordFormat::ofNibbles(range.min);
  return std::nullopt;
}

/// Has the weight's other readers, such as an embedding or a product of floats,
/// decode its words. The encoding is folded, so only the words are stored.
static void readFromWords(prims::WeightOp weight, const WordFormat &format) {
  prims::Builder b(weight);
  Value own = b.OpBuilder::clone(*weight)->getResult(0);
  weight.replaceAllUsesWith(
      b.convert(format.decode(b, format.encode(b, own)), dtypeOf(weight)));
}

namespace {
struct MultiplyIntegers : impl::MultiplyIntegersBase<MultiplyIntegers> {
  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    SmallVector<prims::WeightOp> weights;
    bool isQuantized = false;
    module.walk([&](Operation *op) {
      isQuantized |= hasBytes(op);
      if (auto weight = dyn_cast<prims::WeightOp>(op))
        weights.push_back(weight);
    });
    if (!isQuantized)
      return;

    TargetTraits traits = Scheduler::of(module)->traits;
    Formats formats;
    if (!traits.integerDots.empty())
      for (FuncOp function : module.getOps<FuncOp>())
        multiply(function, traits, formats);
    for (prims::WeightOp weight : weights)
      if (std::optional<WordFormat> format = formatOf(weight, formats);
          format && !weight->use_empty())
        readFromWords(weight, *format);

    // Products of one tensor then share its quantised form.
    for (FuncOp function : module.getOps<FuncOp>())
      function.walk([&](mlir::Block *block) {
        UniqueOps unique;
        for (Operation &op : llvm::make_early_inc_range(*block))
          if (!mayAlias(function) && op.getNumResults() == 1 &&
              op.getNumRegions() == 0)
            unique.insert(&op);
        eraseDeadOps(*block);
      });
  }
};
} // namespace

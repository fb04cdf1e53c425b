//===- Masks.cpp - Vectors of bools, without mask registers ---------------===//

#include "Masks.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// LLVM turns `*p = c ? x : *p` into a masked store, which takes as long as
/// twelve plain ones on Zen 3. It leaves a volatile store alone.
static void keepBlend(StoreInst &store) {
  if (match(
          store.getValueOperand(),
          m_c_Select(m_Load(m_Specific(store.getPointerOperand())), m_Value())))
    store.setVolatile(true);
}

/// A bool that is spread over the lanes outside a loop is kept as bytes. Each
/// mask that it meets is then packed to bytes, and unpacked again. A comparison
/// inside the loop keeps them all as wide as the floats.
static void compareInPlace(Use &mask) {
  Value *scalar = getSplatValue(mask);
  auto *splat = dyn_cast<Instruction>(mask);
  if (!scalar || !splat)
    return;
  IRBuilder<> b(splat);
  Value *wide =
      b.CreateVectorSplat(cast<VectorType>(splat->getType())->getElementCount(),
                          b.CreateSExt(scalar, b.getInt32Ty()));
  b.SetInsertPoint(cast<Instruction>(mask.getUser()));
  mask.set(b.CreateIsNeg(wide));
}

/// InstCombine turns the unused lanes of a masked load's zeros into poison, and
/// LLVM 22 then may fail to select the load.
static void restoreZeros(Use &fallback) {
  if (auto *constant = dyn_cast<ConstantVector>(fallback))
    fallback.set(Constant::replaceUndefsWith(
        constant,
        Constant::getNullValue(constant->getType()->getScalarType())));
}

void thunderc::simplifyMasks(Function &function) {
  for (Instruction &instruction : instructions(function)) {
    Type *type = instruction.getType();
    if (auto *store = dyn_cast<StoreInst>(&instruction))
      keepBlend(*store);
    else if (match(&instruction, m_Intrinsic<Intrinsic::masked_load>()))
      restoreZeros(instruction.getOperandUse(2));
    else if (type->isVectorTy() && type->isIntOrIntVectorTy(1) &&
             isa<BinaryOperator, SelectInst>(instruction))
      for_each(instruction.operands(), compareInPlace);
  }
}

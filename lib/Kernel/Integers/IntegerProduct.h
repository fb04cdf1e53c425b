//===- IntegerProduct.h - A dot of scaled integers, in words ----*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_INTEGERPRODUCT_H
#define THUNDERC_KERNEL_INTEGERS_INTEGERPRODUCT_H

#include "Integers/Gains.h"
#include "Integers/Words.h"

#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Prims/Weights.h"

namespace thunderc::kernel {

/// Integers are summed exactly within each *group* of channels, over which no
/// scale or zero changes. The scales then apply once for each group.
class IntegerProduct {
public:
  /// By the first of the instructions that suits it. `weight` is the operand
  /// that is better packed at compile time. It may leave dead ops.
  static std::optional<IntegerProduct>
  of(prims::DotOp dot, unsigned weight,
     ArrayRef<const DotInstruction *> instructions);

  /// What takes the dot's place.
  Value build(Gains &gains);
  /// The weight that the right operand's codes are, as they lie. May be null.
  prims::WeightOp findPlainWeight() const;

  WordFormat format{};

private:
  bool findGroup();
  bool accepts(const DotInstruction &candidate);
  bool isCalibrated() const;
  bool hasLightRuns() const;
  /// Returns the gains, if it has used any.
  Value roundLeft(prims::Builder &b, Gains &gains);
  /// A value that is the same throughout each group, over the groups' axes.
  Value forGroups(prims::Builder &b, const Unfolded &operand,
                  const prims::Source &source) const;
  Value forSteps(prims::Builder &b, const Unfolded &operand, Value words) const;
  Value findAddend(prims::Builder &b, Value levels) const;

  prims::DotOp dot;
  int64_t channel = 0, channels = 0;
  /// The terms of all the other summed axes.
  int64_t taps = 1;
  Unfolded left, right;
  /// Nothing for floats, which each call quantises.
  std::optional<Quantized> ofLeft;
  Quantized ofRight;
  const DotInstruction *instruction = nullptr;
  /// Channels: in the groups that the scales allow, in those that are summed,
  /// and in those that share a scale if the left operand is quantised.
  int64_t widestGroup = 0, group = 0, block = 0;
  /// Of the new op, and where the dot's axes are in those.
  Exprs sizes, positions;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_INTEGERPRODUCT_H

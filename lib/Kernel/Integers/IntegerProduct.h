//===- IntegerProduct.h - A dot of scaled integers, in words ----*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_INTEGERPRODUCT_H
#define THUNDERC_KERNEL_INTEGERS_INTEGERPRODUCT_H

#include "Integers/Gains.h"
#include "Integers/Quantized.h"
#include "Integers/Scales.h"
#include "Integers/Words.h"

#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Prims/Weights.h"

namespace thunderc::kernel {

/// The plan for one dot. The left operand is the activations, and the right one
/// the weight. Integers are summed exactly within each *group* of channels,
/// over which no scale or zero changes. The scales then apply once for each
/// group.
class IntegerProduct {
public:
  /// Plans for the first of the instructions that suits the dot. `weight` is
  /// the operand that is better packed at compile time. It may leave dead ops.
  static std::optional<IntegerProduct>
  of(prims::DotOp dot, unsigned weight,
     ArrayRef<const DotInstruction *> instructions);

  /// Makes the value that takes the dot's place.
  Value build(Gains &gains);
  /// The weight that holds the right operand's codes, if no view lies between
  /// them. Otherwise null.
  prims::WeightOp findPlainWeight() const;

  WordFormat format{};

private:
  /// Finds the widest group over which no scale or zero changes, if any.
  bool findGroup();
  /// Chooses the group and the weight's format for an instruction. The next
  /// three then say whether that plan works.
  void planFor(const DotInstruction &candidate);
  bool weightFits() const;
  bool activationsFit() const;
  bool sumsFit() const;
  /// Whether the plan rounds floats to signed bytes for an 8-bit weight. In a
  /// language model, that adds four times the weight's own error.
  bool wastesWeightBits() const;
  bool isCalibrated() const;
  /// Whether the weight has this attribute, and is read a whole row at a time
  /// as it was rounded.
  bool hasRowsWith(StringRef attribute) const;

  // BuildProduct.cpp
  /// Sets `sizes` and `positions`.
  void chooseAxes();
  /// Quantises float activations. Returns the gains, if it has used any.
  Value roundLeft(prims::Builder &b, Gains &gains);
  /// A value that is the same throughout each group, over the groups' axes.
  Value forGroups(prims::Builder &b, const Unfolded &operand,
                  const prims::Source &source) const;
  /// An operand's packed words, over all the axes of the new op.
  Value forWords(prims::Builder &b, const Unfolded &operand, Value words) const;
  /// The words hold the weight's levels plus its zero and the format's offset.
  /// This is what a group's sum needs to undo those, given the left operand's
  /// levels. Null if it needs nothing.
  Value findCorrection(prims::Builder &b, Value levels) const;
  Scales collectScales(prims::Builder &b);

  prims::DotOp dot;
  /// The longest summed axis, which words run along, and its size.
  int64_t channel = 0, channels = 0;
  /// The terms of all the other summed axes.
  int64_t taps = 1;
  Unfolded left, right;
  /// Nothing for floats, until `roundLeft` has quantised them.
  std::optional<Quantized> quantizedLeft;
  Quantized quantizedRight;
  const DotInstruction *instruction = nullptr;
  /// Whether the weight's codes are stored two to a byte.
  bool isNibbles = false;
  /// The most channels over which no scale or zero changes.
  int64_t widestGroup = 0;
  /// The channels that are summed as integers.
  int64_t group = 0;
  /// The channels of float activations that get one scale.
  int64_t block = 0;
  /// The new op's axes: the result's, the taps, the groups if there are
  /// several, and the words of a group.
  Exprs sizes;
  /// Each of the dot's axes in terms of those.
  Exprs positions;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_INTEGERPRODUCT_H

//===- Microkernel.h - A tile of sums in registers --------------*- C++ -*-===//
//
// The innermost loop of matrix products, convolutions and attention. For each
// term it loads some vectors of the right operand, and broadcasts an element of
// the left one for each row:
//
//                  right[term]:  | vector 0 | vector 1 |
//   left[row 0, term]  ------->  |  sum 0   |  sum 1   |
//   left[row 1, term]  ------->  |  sum 2   |  sum 3   |
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CPU_MICROKERNEL_H
#define THUNDERC_CODEGEN_CPU_MICROKERNEL_H

#include "Cpu/CpuInstructions.h"
#include "Element/Element.h"
#include "Loops/Control.h"

namespace thunderc::codegen {

/// A run of consecutive terms of a sum.
struct Terms {
  /// Visits them in groups of `size`, and the rest in groups of `unit`. `visit`
  /// gets the first term of a group, and its size.
  Values forGroups(
      Scope &scope, int64_t size, int64_t unit, ValueRange carried,
      function_ref<Values(const Expr &, int64_t, ValueRange)> visit) const;

  Expr count;
  /// What `count` is known to be a multiple of, if its expression does not
  /// tell.
  int64_t multiple = 1;
};

struct Microkernel {
  /// Where the operands come from. With a packed instruction, each lane holds
  /// the terms from `term` on, in the accumulator's type.
  struct Operands {
    /// Vector 0 is the first thing that is asked for of each term.
    function_ref<Value(int64_t vector, const Expr &term)> right;
    /// A row's element, in every lane.
    function_ref<Value(int64_t row, int64_t vector, const Expr &term)> left;
    /// If there is one, it is called before each group of terms.
    function_ref<void(const Expr &first, int64_t count)> prefetch = nullptr;
    /// Whether `left` differs between vectors, as in a depthwise convolution.
    bool isDepthwise = false;
  };

  /// Frees the registers, and gives the tile's zeros, row by row.
  Values start() const;
  /// Adds the products of a run of terms to the tile.
  Values add(Scope &scope, const Terms &terms, const Operands &operands,
             ValueRange sums) const;
  /// What a sum of the tile comes to, in the accumulator's dtype.
  Value finish(Value sum) const;

  ElementEmitter &elements;
  CpuInstructions &instructions;
  kernel::DotInstruction dot;
  int64_t rows, vectors, lanes;
  bool isUnrolled = true;
  /// Whether the terms are counted in whole words.
  bool takesWords = false;

private:
  Value widen(Value right) const;
  Value multiplyAdd(Value left, Value right, Value sum) const;
  // These add `count` terms from `first` on, with no loop.
  Values addEach(const Operands &operands, const Expr &first, int64_t count,
                 Values sums) const;
  Values addRun(const Operands &operands, const Expr &first, int64_t count,
                Values sums) const;
  Values addSquares(const Operands &operands, const Expr &first, int64_t count,
                    Values sums) const;
  /// Between the tile by rows and the tile by squares, in either direction.
  Values swapHalves(Values sums) const;
};

/// One vector of an instruction's right operand, from one for each of its
/// terms. Those have been widened to the accumulator's dtype.
Value packTerms(ElementEmitter &elements, const kernel::DotInstruction &dot,
                ArrayRef<Value> terms);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_MICROKERNEL_H

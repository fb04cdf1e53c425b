//===- ManyRows.h - Attention with vectors along the queries ----*- C++ -*-===//
//
// The task's queries, scores and sums are held transposed. So the softmax never
// combines lanes, and both products multiply whole vectors by single elements
// of the keys or the values, which are read where they are.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CPU_ATTENTION_MANYROWS_H
#define THUNDERC_CODEGEN_CPU_ATTENTION_MANYROWS_H

#include "Cpu/Attention/Task.h"

namespace thunderc::codegen {

class ManyRows {
public:
  explicit ManyRows(AttentionTask &t);
  Expr emit();

private:
  /// The rows of `state`: each has a number for every query.
  enum State : uint8_t { Largest, Sum, Shrink, Position, NumStates };
  /// Within a block: the mask changes no key before `biased`, and leaves no
  /// weight to those from `end` on.
  struct Span {
    Expr biased, end;
  };

  /// The first lane of each of the registers that hold the task's rows.
  auto registers() const {
    return llvm::map_range(llvm::seq(width / lanes),
                           [this](int64_t k) { return k * lanes; });
  }
  Values transposed(function_ref<Lanes(const Expr &)> rowAt);
  void
  multiply(const Expr &count, const Expr &terms, const Matrix &vectors,
           function_ref<Lanes(const Expr &i, const Expr &term)> element,
           function_ref<void(const Expr &i, int64_t lane, Lanes)> finish,
           function_ref<void(const Expr &i, const Expr &term)> ahead = nullptr);

  void start();
  Matrix blockOf(const Matrix &m, const Matrix &widened, const Expr &start,
                 const Expr &count, const Expr &length);
  void addMask(const Expr &start, const Span &span);
  void modify(const Expr &start, const Expr &count);
  void cutDiagonal(const Expr &start, const Expr &count);
  void exponentiate(const Expr &start, const Expr &count, Lanes factor);
  void attend(const Expr &start, const Span &span, Lanes factor);
  void attendAll(const Expr &batch, Lanes factor);
  Lanes probeSums();
  void finish();

  // SkipKeys.cpp
  Lanes sumOfSquares(const Matrix &m, const Expr &count, const Expr &length);
  Lanes findMargin(const Expr &batch);
  Span classify(const Expr &start, const Expr &count,
                std::optional<Lanes> margin);
  Expr countVisible(const Expr &start, const Expr &count, Lanes margin);

  AttentionTask &t;
  /// `width` is the task's rows, in whole vectors.
  int64_t lanes, width;
  bool hasMaskRows;
  Matrix queries, scores, sums, state, square, wideKeys, wideValues;
  /// Of the last batch that this thread has measured: its number, as an i64,
  /// and the sum of the squares of its keys and values.
  Scratch measured;
  Matrix magnitude;
  /// The task's first row.
  Expr first;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_ATTENTION_MANYROWS_H

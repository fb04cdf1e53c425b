//===- Padding.cpp - Borders that repeat elements -------------------------===//

#include "Operations/Layers/Resampling.h"

namespace thunderc::importer {

/// Which of `size` elements is copied to `position` of the padded result.
using Border = Expr (*)(const Expr &position, const Expr &size, const Expr &low,
                        const Expr &high);

static Expr reflect(const Expr &position, const Expr &size, const Expr &low,
                    const Expr &high) {
  require(
      demandLess(max(low, high), size),
      "padding ({0}, {1}) should be less than the size {2} of its dimension",
      low, high, size);
  Expr distance = max(position - low, low - position);
  return min(distance, 2 * (size - 1) - distance);
}

static Expr replicate(const Expr &position, const Expr &size, const Expr &low,
                      const Expr &) {
  return min(max(position - low, 0), size - 1);
}

/// Unlike the others, it crops before it pads.
static Expr wrapAround(const Expr &position, const Expr &size, const Expr &low,
                       const Expr &high) {
  Expr kept = size + min(low, 0) + min(high, 0);
  require(demandAtMost(max(max(low, high), 0), kept),
          "padding ({0}, {1}) wraps around a size of {2} more than once", low,
          high, size);
  return mod(position - max(low, 0), kept) - min(low, 0);
}

static SmallVector<Taps, 3> borderTaps(const Tensor &x, ArrayRef<Expr> padding,
                                       Border border) {
  int64_t rank = std::ssize(padding) / 2;
  require(padding.size() % 2 == 0 && rank >= 1 && rank <= 3,
          "expected 2, 4 or 6 amounts of padding, but got {0}", padding);
  if (border == wrapAround) {
    requireRank("the input", x, rank + 1, rank + 2);
  } else {
    requireImages(x, rank);
    requireKind(x.dtype(), Numbers);
  }
  SmallVector<Taps, 3> taps;
  for (int64_t k = rank; k-- > 0;) {
    const Expr &low = padding[2 * k], &high = padding[2 * k + 1];
    Expr size = x.size(-1 - k);
    Expr padded = low + size + high;
    require(demandAtMost(border != wrapAround, padded),
            "an input of shape {0} is too small for the padding {1}", x.shape(),
            padding);
    taps.push_back(
        Taps::moving(padded, border(Expr::axis(0, padded), size, low, high)));
  }
  return taps;
}

static Tensor layOut(const Tensor &result, const Tensor &x, Border border,
                     size_t rank) {
  return border == wrapAround || rank == 1 ? contiguousCopy(result)
                                           : suggestedLayout(result, x);
}

static Tensor padWith(Border border, const Tensor &x, ArrayRef<Expr> padding) {
  SmallVector<Taps, 3> taps = borderTaps(x, padding, border);
  return layOut(resample(x, taps), x, border, taps.size());
}

static Tensor pad(Tensor x, Exprs padding, StringRef mode,
                  std::optional<double> value) {
  if (mode == "constant")
    return call("aten.constant_pad_nd", {x, padding, value.value_or(0)})
        .as<Tensor>();
  require(value.value_or(0) == 0, "padding mode '{0}' takes no value", mode);
  require(mode == "reflect" || mode == "replicate" || mode == "circular",
          "unrecognised padding mode '{0}'", mode);
  return padWith(mode == "reflect"     ? reflect
                 : mode == "replicate" ? replicate
                                       : wrapAround,
                 x, padding);
}

void addPadding(Table &table) {
  table.laidOut("aten.pad(Tensor self, SymInt[] pad, str mode='constant', "
                "float? value=None)",
                pad);
  table.laidOut(
      "aten._pad_circular(Tensor self, SymInt[] pad)",
      [](Tensor x, Exprs padding) { return padWith(wrapAround, x, padding); });
  auto add = [&](StringRef forward, StringRef backward, Border border) {
    for (int64_t rank : {1, 2, 3}) {
      auto check = [=](const Exprs &padding) {
        require(std::ssize(padding) == 2 * rank,
                "expected {0} amounts of padding, but got {1}", 2 * rank,
                padding);
      };
      table.laidOut(table.withRank(forward, rank),
                    [=](Tensor x, Exprs padding) {
                      check(padding);
                      return padWith(border, x, padding);
                    });
      table.laidOut(table.withRank(backward, rank), [=](Tensor grad, Tensor x,
                                                        Exprs padding) {
        check(padding);
        return layOut(
            resampleBackward(grad, borderTaps(x, padding, border), x.shape()),
            x, border, rank);
      });
    }
  };
#define FORWARD "_pad#d(Tensor self, SymInt[] padding)"
#define BACKWARD                                                               \
  "_pad#d_backward(Tensor grad_output, Tensor self, SymInt[] padding)"
  add("aten.reflection" FORWARD, "aten.reflection" BACKWARD, reflect);
  add("aten.replication" FORWARD, "aten.replication" BACKWARD, replicate);
#undef FORWARD
#undef BACKWARD
}

} // namespace thunderc::importer

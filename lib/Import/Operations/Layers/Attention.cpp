//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Operations/Layers/Attention.h"

#include "Operations/Along.h"
#include "Operations/Layers/Contraction.h"
#include "Values/Loops.h"

#include "thunderc/Prims/Attention.h"

namespace thunderc::importer {

/// Repeats each head of x for its group of query heads.
static Tensor shareHeads(const Tensor &x, const Tensor &queries) {
  Expr heads = queries.size(-3);
  require(demandDivides(x.size(-3), heads),
          "the {0} heads of key and value must divide the {1} heads of query",
          x.size(-3), heads);
  Exprs shape(x.shape());
  shape[x.rank() - 3] = heads;
  Exprs indices = axesOf(shape);
  Expr &head = indices[x.rank() - 3];
  head = floorDiv(head, floorDiv(heads, x.size(-3)));
  return builder().reindex(x, shape, indices);
}

Attention::Attention(const Tensor &q, const Tensor &k, const Tensor &v,
                     const MaybeTensor &mask, bool isCausal,
                     std::optional<double> givenScale, bool sharesHeads)
    : queries(q), keys(k), values(v), mask(mask), givenScale(givenScale),
      isCausal(isCausal) {
  requireKind(q.dtype(), Floats);
  requireSameDType(q, {k, v});
  require(std::min({q.rank(), k.rank(), v.rank()}) >= 2,
          "expected query, key and value to be at least 2-d, but got shapes "
          "{0}, {1} and {2}",
          q.shape(), k.shape(), v.shape());
  if (sharesHeads) {
    keys = shareHeads(keys, q);
    values = shareHeads(values, q);
  }
  scale = givenScale ? *givenScale : rsqrt(Tensor(max(q.size(-1), 1)));
  require(!mask || mask->is(Bools) || mask->dtype() == DType::F32 ||
              mask->dtype() == q.dtype(),
          "expected attn_mask to be bool, float32 or {0}, but got {1}",
          q.dtype(), mask.value_or(q).dtype());
  scores = scoresOf([](const Tensor &all) { return all; });
}

Tensor Attention::scoresOf(function_ref<Tensor(const Tensor &)> rows) const {
  Tensor own = wideMatmul(rows(queries), keys.transpose(-1, -2)) * scale;
  if (mask) {
    Tensor part = rows(
        mask->expand(withLast(own.shape(), {queries.size(-2), own.size(-1)})));
    own = own +
          (part.is(Bools) ? where(part, 0, -infinity) : part).to(own.dtype());
  }
  if (!isCausal)
    return own;
  return where(positions(own.shape(), -1) <=
                   rows(positions({queries.size(-2), 1}, 0)),
               own, -infinity);
}

Tensor Attention::weigh(const Tensor &weights) const {
  return wideMatmul(weights, values.widen()).to(values.dtype());
}

Tensor Attention::result() const {
  Tensor spelledOut = weigh(weights());
  if (scores.numel() == 0 || spelledOut.numel() == 0 || queries.size(-1) == 0)
    return spelledOut;
  auto batched = [&](const Tensor &x, const Tensor &model) -> Value {
    return x.expand(withLast(spelledOut.shape(), model.shape().take_back(2)));
  };
  prims::Builder &b = builder();
  Value q = batched(queries, queries), k = batched(keys, keys);
  Value v = batched(values, values),
        m = mask ? batched(*mask, scores) : Value();
  return Value(prims::AttentionOp::create(
      b, spelledOut.value().getType(), q, k, v, m, /*limit=*/nullptr,
      modified ? scores.value() : Value(),
      modified ? modified->value() : Value(),
      givenScale ? b.getF64FloatAttr(*givenScale) : nullptr, /*fill=*/nullptr,
      isCausal, /*safe=*/true));
}

/// Whether the shapes let eager use its fused kernel, whose result is laid out
/// like the queries.
static bool suitsFusedKernel(const Tensor &q, const Tensor &k, const Tensor &v,
                             const MaybeTensor &mask, bool sharesHeads) {
  return (q.rank() == 3 || q.rank() == 4) && k.rank() == q.rank() &&
         k.shape() == v.shape() && (q.rank() == 3 || q.size(0) == k.size(0)) &&
         (sharesHeads || provablyDivides(k.size(-3), q.size(-3))) &&
         (!mask || mask->rank() == 2 || mask->rank() == q.rank());
}

static Tensor dropped(const Tensor &weights, double probability) {
  return call("aten.dropout", {weights, probability, true}).as<Tensor>();
}

static Tensor attention(Tensor q, Tensor k, Tensor v, MaybeTensor mask,
                        double dropout, bool isCausal,
                        std::optional<double> scale, bool sharesHeads) {
  require(!mask || !isCausal,
          "attn_mask should not be set when is_causal=True");
  Attention op(q, k, v, mask, isCausal, scale, sharesHeads);
  if (dropout != 0)
    return contiguousCopy(op.weigh(dropped(op.weights(), dropout)));
  Tensor result = op.result();
  if (!suitsFusedKernel(q, k, v, mask, sharesHeads))
    return contiguousCopy(result);
  return builder().layout(result, LayoutRule::PreserveRows,
                          valuesOf({q, k, v}));
}

/// [batch, heads, length, ...], stored with the length outside the heads.
static Tensor headsInside(const Tensor &x) {
  return contiguousCopy(x.transpose(1, 2)).transpose(1, 2);
}

static Attention fusedAttention(const Tensor &q, const Tensor &k,
                                const Tensor &v, const MaybeTensor &mask,
                                double dropout, bool isCausal,
                                std::optional<double> scale) {
  requireRank("query", q, 4, 4);
  require(dropout == 0, "this kernel of eager's has no dropout");
  require(demandEqual(k.shape(), v.shape()) &&
              demandEqual(q.size(0), k.size(0)) &&
              demandDivides(k.size(-3), q.size(-3)) &&
              suitsFusedKernel(q, k, v, mask, /*sharesHeads=*/true),
          "expected batches of heads of one size, and a 2-d or 4-d mask, but "
          "got shapes {0}, {1} and {2}",
          q.shape(), k.shape(), v.shape());
  return {q, k, v, mask, isCausal, scale, /*sharesHeads=*/true};
}

namespace {
/// Takes long queries a block at a time, so that only a block's scores are ever
/// in memory.
class RowBlocks {
public:
  explicit RowBlocks(const Tensor &scores) : rows(scores.size(2)) {
    constexpr int64_t blockRows = 128, smallScores = 1 << 22;
    if (provablyLessEqual(rows, blockRows) ||
        provablyLessEqual(scores.numel(), smallScores))
      return;
    count = ceilDiv(rows, blockRows);
    size = rows.isConstant() ? ceilDiv(rows, count) : min(rows, blockRows);
  }

  /// The block's rows of a matrix. Past its end, the last is repeated.
  Tensor pick(const Tensor &x) const {
    return count == 1 ? x : selectAlong(x, x.rank() - 2, own);
  }
  Tensor withoutRepeats(const Tensor &x) const {
    return count * size == rows ? x : where((own < rows).unsqueeze(1), x, 0);
  }

  /// `body` gives its rows of a result of `shape`, and then its terms of
  /// `sums`.
  Tensors run(ArrayRef<Expr> shape, DType dtype, Tensors sums,
              function_ref<Tensors()> body) {
    if (count == 1)
      return body();
    sums.insert(sums.begin(),
                full({count, shape[0], shape[1], size, shape[3]}, 0, dtype));
    sums =
        repeat(count, sums, [&](const Tensor &step, ArrayRef<Tensor> before) {
          own = positions(size, 0) + step * size;
          Tensors parts = body();
          for (size_t k = 0; k < parts.size(); ++k)
            parts[k] = k == 0 ? withRow(before[0], step, parts[0])
                              : before[k] + parts[k];
          return parts;
        });
    Exprs at = axesOf(shape);
    sums[0] = builder().reindex(
        sums[0], shape,
        {floorDiv(at[2], size), at[0], at[1], mod(at[2], size), at[3]});
    return sums;
  }

private:
  Expr rows, count = 1, size = rows;
  Tensor own;
};
} // namespace

static Tensors fusedForward(Tensor q, Tensor k, Tensor v, double dropout,
                            bool isCausal, MaybeTensor mask,
                            std::optional<double> scale) {
  Attention op = fusedAttention(q, k, v, mask, dropout, isCausal, scale);
  RowBlocks blocks(op.scores);
  Tensor logSum =
      blocks.run(withLast(q.shape(), Expr(1)), op.scores.dtype(), {}, [&] {
        Tensor scores =
            op.scoresOf([&](const Tensor &x) { return blocks.pick(x); });
        Tensor largest = amax(scores, -1, /*keepdim=*/true);
        Tensor total = sum(exp(scores - largest), -1, /*keepdim=*/true);
        return Tensors{where(largest == -infinity, 0, largest + log(total))};
      })[0];
  return {layoutLike(op.result(), q), headsInside(logSum.squeeze(-1))};
}

static Tensors fusedBackward(Tensor grad, Tensor q, Tensor k, Tensor v,
                             Tensor result, Tensor logSum, double dropout,
                             bool isCausal, MaybeTensor mask,
                             std::optional<double> scale) {
  Attention op = fusedAttention(q, k, v, mask, dropout, isCausal, scale);
  requireShape("grad_out", grad, q.shape());
  requireShape("out", result, q.shape());
  requireShape("logsumexp", logSum, q.shape().drop_back());
  // Sums over the queries, in all the heads that share a key.
  auto overQueries = [&](const Tensor &a, const Tensor &b) {
    auto grouped = [&](const Tensor &x) {
      return x.reshape({x.size(0), k.size(1), floorDiv(q.size(1), k.size(1)),
                        x.size(2), x.size(3)});
    };
    return contract({grouped(a), "bhgqk"}, {grouped(b), "bhgqe"}, "bhke");
  };
  Tensor means = sum(grad.widen() * result.widen(), -1, /*keepdim=*/true);
  Tensor zeros = full(k.shape(), 0, op.scores.dtype());
  RowBlocks blocks(op.scores);
  Tensors gradients = blocks.run(q.shape(), zeros.dtype(), {zeros, zeros}, [&] {
    auto pick = [&](const Tensor &x) { return blocks.pick(x); };
    Tensor weights = blocks.withoutRepeats(
        exp(op.scoresOf(pick) - pick(logSum.unsqueeze(-1))));
    Tensor wide = pick(grad).widen();
    Tensor ofScores =
        weights *
        (wideMatmul(wide, op.values.widen().transpose(2, 3)) - pick(means)) *
        op.scale;
    return Tensors{wideMatmul(ofScores, op.keys.widen()),
                   overQueries(ofScores, pick(op.queries).widen()),
                   overQueries(weights, wide)};
  });
  for (Tensor &gradient : gradients)
    gradient = headsInside(gradient.to(q.dtype()));
  return gradients;
}

void addAttention(Table &table) {
#define OPERANDS "Tensor query, Tensor key, Tensor value, "
#define MODES "float dropout_p=0.0, bool is_causal=False, "
#define KEYWORDS "*, float? scale=None, bool enable_gqa=False)"
  table.laidOut("aten.scaled_dot_product_attention(" OPERANDS
                "Tensor? attn_mask=None, " MODES KEYWORDS,
                attention);
  table.add("aten._scaled_dot_product_attention_math(" OPERANDS
            "Tensor? attn_mask=None, " MODES
            "Tensor? dropout_mask=None, " KEYWORDS,
            [](Tensor q, Tensor k, Tensor v, MaybeTensor mask, double dropout,
               bool isCausal, MaybeTensor kept, std::optional<double> scale,
               bool sharesHeads) {
              require(!kept || dropout == 0, "a dropout_mask is not supported");
              // Unlike the public function, this operator adds a mask of bools.
              if (mask && mask->is(Bools))
                mask = mask->to(q.dtype());
              Attention op(q, k, v, mask, isCausal, scale, sharesHeads);
              Tensor weights = dropped(op.weights(), dropout);
              return Tensors{dropout == 0 ? op.result() : op.weigh(weights),
                             weights.to(q.dtype())};
            });
#undef KEYWORDS
#define FUSED "aten._scaled_dot_product_flash_attention_for_cpu"
#define KEYWORDS "*, Tensor? attn_mask=None, float? scale=None)"
  table.laidOut(FUSED "(" OPERANDS MODES KEYWORDS, fusedForward);
  table.laidOut(FUSED "_backward(Tensor grad_out, " OPERANDS
                      "Tensor out, Tensor logsumexp, " MODES KEYWORDS,
                fusedBackward);
#undef KEYWORDS
#undef FUSED
#undef MODES
#undef OPERANDS
}

} // namespace thunderc::importer

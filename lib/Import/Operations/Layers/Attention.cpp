//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Operations/Layers/Contraction.h"

#include "thunderc/Prims/Attention.h"

namespace thunderc::importer {

namespace {

/// Keys and values have the queries' heads. The scores are for what needs more
/// than the result, and are dead code otherwise.
struct Attention {
  Attention(const Tensor &q, const Tensor &k, const Tensor &v,
            const MaybeTensor &mask, double dropout, bool isCausal,
            std::optional<double> givenScale, bool sharesHeads);

  Tensor weights() const {
    return call("aten._safe_softmax", {scores, -1}).as<Tensor>();
  }
  Tensor result() const;

  Tensor queries, keys, values, scale, scores;
  MaybeTensor mask;
  std::optional<double> givenScale;
  bool isCausal;
};

} // namespace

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
                     const MaybeTensor &mask, double dropout, bool isCausal,
                     std::optional<double> givenScale, bool sharesHeads)
    : queries(q), keys(k), values(v), mask(mask), givenScale(givenScale),
      isCausal(isCausal) {
  requireKind(q.dtype(), Floats);
  requireSameDType(q, {k, v});
  require(std::min({q.rank(), k.rank(), v.rank()}) >= 2,
          "expected query, key and value to be at least 2-d, but got shapes "
          "{0}, {1} and {2}",
          q.shape(), k.shape(), v.shape());
  require(dropout == 0, "dropout is random, which is not supported");
  if (sharesHeads) {
    keys = shareHeads(keys, q);
    values = shareHeads(values, q);
  }
  scale = givenScale ? *givenScale : rsqrt(Tensor(max(q.size(-1), 1)));
  scores = wideMatmul(queries, keys.transpose(-1, -2)) * scale;
  if (mask) {
    require(mask->is(Bools) || mask->dtype() == DType::F32 ||
                mask->dtype() == q.dtype(),
            "expected attn_mask to be bool, float32 or {0}, but got {1}",
            q.dtype(), mask->dtype());
    Tensor bias = mask->is(Bools) ? where(*mask, 0, -infinity) : *mask;
    scores = scores + bias.to(scores.dtype()).expand(scores.shape());
  }
  if (isCausal)
    scores =
        where(positions(scores.shape(), -1) <= positions(scores.shape(), -2),
              scores, -infinity);
}

Tensor Attention::result() const {
  Tensor spelledOut = wideMatmul(weights(), values.widen()).to(values.dtype());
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

static Tensor attention(Tensor q, Tensor k, Tensor v, MaybeTensor mask,
                        double dropout, bool isCausal,
                        std::optional<double> scale, bool sharesHeads) {
  require(!mask || !isCausal,
          "attn_mask should not be set when is_causal=True");
  Tensor result =
      Attention(q, k, v, mask, dropout, isCausal, scale, sharesHeads).result();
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
  require(demandEqual(k.shape(), v.shape()) &&
              demandEqual(q.size(0), k.size(0)) &&
              demandDivides(k.size(-3), q.size(-3)) &&
              suitsFusedKernel(q, k, v, mask, /*sharesHeads=*/true),
          "expected batches of heads of one size, and a 2-d or 4-d mask, but "
          "got shapes {0}, {1} and {2}",
          q.shape(), k.shape(), v.shape());
  return {q, k, v, mask, dropout, isCausal, scale, /*sharesHeads=*/true};
}

static Tensors fusedForward(Tensor q, Tensor k, Tensor v, double dropout,
                            bool isCausal, MaybeTensor mask,
                            std::optional<double> scale) {
  Attention op = fusedAttention(q, k, v, mask, dropout, isCausal, scale);
  Tensor largest = amax(op.scores, -1);
  Tensor total = sum(exp(op.scores - largest.unsqueeze(-1)), -1);
  return {layoutLike(op.result(), q),
          headsInside(where(largest == -infinity, 0, largest + log(total)))};
}

static Tensors fusedBackward(Tensor grad, Tensor q, Tensor k, Tensor v,
                             Tensor result, Tensor logSum, double dropout,
                             bool isCausal, MaybeTensor mask,
                             std::optional<double> scale) {
  Attention op = fusedAttention(q, k, v, mask, dropout, isCausal, scale);
  requireShape("grad_out", grad, q.shape());
  requireShape("out", result, q.shape());
  requireShape("logsumexp", logSum, q.shape().drop_back());
  Tensor weights = exp(op.scores - logSum.unsqueeze(-1)), wide = grad.widen();
  Tensor ofScores = weights *
                    (wideMatmul(wide, op.values.widen().transpose(2, 3)) -
                     sum(wide * result.widen(), -1, true)) *
                    op.scale;
  // Sums over the queries, in all the heads that share a key.
  auto overQueries = [&](const Tensor &a, const Tensor &b) {
    auto grouped = [&](const Tensor &x) {
      return x.reshape({x.size(0), k.size(1), floorDiv(q.size(1), k.size(1)),
                        x.size(2), x.size(3)});
    };
    return contract({grouped(a), "bhgqk"}, {grouped(b), "bhgqe"}, "bhke");
  };
  Tensors gradients = {wideMatmul(ofScores, op.keys.widen()),
                       overQueries(ofScores, op.queries.widen()),
                       overQueries(weights, wide)};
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
  table.add(
      "aten._scaled_dot_product_attention_math(" OPERANDS
      "Tensor? attn_mask=None, " MODES "Tensor? dropout_mask=None, " KEYWORDS,
      [](Tensor q, Tensor k, Tensor v, MaybeTensor mask, double dropout,
         bool isCausal, Object, std::optional<double> scale, bool sharesHeads) {
        Attention op(q, k, v, mask, dropout, isCausal, scale, sharesHeads);
        return Tensors{op.result(), op.weights().to(q.dtype())};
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

//===- Transformer.cpp - The fast paths of torch.nn's transformers --------===//

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

static Tensor linear(const Tensor &x, const Tensor &weight,
                     const Tensor &bias) {
  return call("aten.linear", {x, weight, bias}).as<Tensor>();
}

/// [batch, length, heads * width] to [batch, heads, length, width].
static Tensor splitHeads(const Tensor &x, int64_t heads) {
  require(heads > 0 && demandDivides(heads, x.size(2)),
          "{0} heads do not divide an embedding of size {1}", heads, x.size(2));
  return x.reshape({x.size(0), x.size(1), heads, floorDiv(x.size(2), heads)})
      .transpose(1, 2);
}

/// ATen's codes for what a mask of two dimensions spans.
enum MaskType : uint8_t { QueriesByKeys, BatchByKeys, EveryScore };

/// True for the scores that are left out. It broadcasts to their `shape`.
static Tensor hiddenScores(const Tensor &mask, MaybeInt given,
                           ArrayRef<Expr> shape) {
  int64_t type = given.value_or(-1);
  require(type >= QueriesByKeys && type <= EveryScore,
          "a mask needs a mask_type of 0, 1 or 2");
  Tensor hidden = mask.to(DType::Bool);
  if (type == EveryScore || mask.rank() != 2 || shape.size() != 4) {
    requireShape("the mask", mask, shape);
    return hidden;
  }
  requireShape("the mask", mask,
               {shape[type == BatchByKeys ? 0 : 2], shape[3]});
  return type == BatchByKeys ? keepDims(hidden, {1, 2}, 4) : hidden;
}

static Tensor maskedSoftmax(const Tensor &x, const Tensor &hidden,
                            int64_t dim) {
  requireKind(x.dtype(), Floats);
  return call("aten.softmax", {where(hidden, -infinity, x), dim}).as<Tensor>();
}

static Object multiHeadAttention(Tensor query, Tensor key, Tensor value,
                                 Expr width, int64_t heads, Tensor inWeight,
                                 Tensor inBias, Tensor outWeight,
                                 Tensor outBias, MaybeTensor mask,
                                 bool wantsWeights, bool averages,
                                 MaybeInt maskType) {
  requireRank("query", query, 3, 3);
  requireShape("query", query, withLast(query.shape(), width));
  requireShape("key", key, query.shape());
  requireShape("value", value, query.shape());
  requireShape("qkv_weight", inWeight, {3 * width, width});
  requireShape("qkv_bias", inBias, 3 * width);
  auto project = [&](const Tensor &x, int64_t part) {
    auto rows = [&](const Tensor &all) {
      return all.slice(0, part * width, (part + 1) * width);
    };
    return splitHeads(linear(x, rows(inWeight), rows(inBias)), heads);
  };
  Tensor q = project(query, 0), k = project(key, 1), v = project(value, 2);
  Tensor hidden =
      mask ? hiddenScores(*mask, maskType, withLast(q.shape(), k.size(2)))
           : false;

  Tensor mixed;
  Object weights;
  if (wantsWeights) {
    Tensor scale = rsqrt(Tensor(q.size(3)).to(DType::F64));
    Tensor scores =
        call("aten.matmul", {q * scale, k.transpose(2, 3)}).as<Tensor>();
    Tensor shares = maskedSoftmax(scores, hidden, -1);
    mixed = call("aten.matmul", {shares, v}).as<Tensor>();
    weights = contiguousCopy(averages ? meanOver(shares, 1) : shares);
  } else {
    mixed = call("aten.scaled_dot_product_attention",
                 {q, k, v, mask ? Object(~hidden) : Object()})
                .as<Tensor>();
    // Here a query that sees no key gives NaN, not 0.
    if (mask)
      mixed = where(reduce(Combiner::Prod, hidden, -1, /*keepdim=*/true),
                    notANumber, mixed);
  }
  return SmallVector<Object, 2>{
      linear(mixed.transpose(1, 2).reshape(query.shape()), outWeight, outBias),
      weights};
}

static Tensor encoderLayer(Tensor x, Expr width, int64_t heads, Tensor inWeight,
                           Tensor inBias, Tensor outWeight, Tensor outBias,
                           bool usesGelu, bool normsFirst, double eps,
                           Tensor scale1, Tensor shift1, Tensor scale2,
                           Tensor shift2, Tensor upWeight, Tensor upBias,
                           Tensor downWeight, Tensor downBias, MaybeTensor mask,
                           MaybeInt maskType) {
  auto residual = [&](const Tensor &scale, const Tensor &shift,
                      function_ref<Tensor(const Tensor &)> block) {
    auto norm = [&](const Tensor &y) {
      return call("aten.layer_norm", {y, Exprs{width}, scale, shift, eps})
          .as<Tensor>();
    };
    x = normsFirst ? x + block(norm(x)) : norm(x + block(x));
  };
  residual(scale1, shift1, [&](const Tensor &y) {
    return multiHeadAttention(y, y, y, width, heads, inWeight, inBias,
                              outWeight, outBias, mask, /*wantsWeights=*/false,
                              /*averages=*/false, maskType)
        .as<SmallVector<Object, 2>>()[0]
        .as<Tensor>();
  });
  residual(scale2, shift2, [&](const Tensor &y) {
    Object inner = call(usesGelu ? "aten.gelu" : "aten.relu",
                        {linear(y, upWeight, upBias)});
    return linear(inner.as<Tensor>(), downWeight, downBias);
  });
  return x;
}

/// Queries, keys and values by heads, from one projection that lacks its bias.
static Tensors splitProjection(Tensor x, Tensor bias, int64_t heads) {
  requireRank("qkv", x, 3, 3);
  requireShape("qkv_bias", bias, x.size(2));
  requireSameDType(x, {bias});
  Tensor all = splitHeads(widenFloats(x) + bias, 3 * heads);
  auto part = [&](int64_t k) {
    return all.slice(1, k * heads, (k + 1) * heads);
  };
  Tensor scale = rsqrt(Tensor(all.size(3)).to(DType::F64));
  return {(part(0) * scale).to(x.dtype()), part(1).to(x.dtype()),
          part(2).to(x.dtype())};
}

void addTransformer(Table &table) {
#define PROJECTIONS                                                            \
  "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, "
  table.laidOut("aten._native_multi_head_attention(Tensor query, Tensor key, "
                "Tensor value, int embed_dim, int num_head, " PROJECTIONS
                "Tensor? mask=None, bool need_weights=True, bool "
                "average_attn_weights=True, int? mask_type=None)",
                multiHeadAttention);
  table.add("aten._transformer_encoder_layer_fwd(Tensor src, int embed_dim, "
            "int num_heads, " PROJECTIONS
            "bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, "
            "Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, "
            "Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, "
            "Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None)",
            encoderLayer);
#undef PROJECTIONS
  table.add("aten._transform_bias_rescale_qkv(Tensor qkv, Tensor qkv_bias, int "
            "num_heads)",
            splitProjection);
  table.add("aten._masked_softmax(Tensor self, Tensor mask, int? dim=None, "
            "int? mask_type=None)",
            [](Tensor x, Tensor mask, MaybeInt dim, MaybeInt type) {
              requireKind(mask.dtype(), Bools);
              return maskedSoftmax(x, hiddenScores(mask, type, x.shape()),
                                   dim.value_or(-1));
            });
}

} // namespace thunderc::importer

//===- Covariances.cpp - Covariance and correlation matrices --------------===//

#include "Operations/Along.h"
#include "Operations/Requirements.h"

namespace thunderc::importer {

/// Each row of x is a variable, and each column an observation.
static Tensor covariance(Tensor x, int64_t correction, MaybeTensor frequencies,
                         MaybeTensor weights) {
  requireRank("the input", x, 0, 2);
  requireKind(x.dtype(), Numbers);
  DType dtype = floatType(x.dtype());
  Tensor rows =
      x.to(dtype).widen().reshape({x.rank() == 2 ? x.size(0) : 1, x.size(-1)});
  DType realType = abs(rows).dtype();
  Tensor shares = full(rows.size(1), 1, realType);
  auto weigh = [&](StringRef name, const MaybeTensor &given, DTypeKinds kinds) {
    if (!given)
      return;
    requireKind(given->dtype(), kinds);
    requireShape(name, atLeast1d(*given), rows.size(1));
    builder().check(*given >= 0, FailureKind::Assertion,
                    name.str() + " must not be negative");
    shares = shares * given->to(realType);
  };
  weigh("fweights", frequencies, Integers);
  weigh("aweights", weights, Floats);
  Tensor total = sum(shares, 0);
  if (frequencies || weights)
    builder().check(total != 0, FailureKind::Assertion,
                    "the weights add up to zero");
  Tensor centred = rows - sum(rows * shares, 1, true) / total;
  Tensor freedom =
      total -
      correction *
          (weights ? sum(shares * weights->to(realType), 0) / total : 1);
  auto products =
      call("aten.mm", {centred, conj(centred * shares).transpose(0, 1)})
          .as<Tensor>();
  return call("aten.squeeze", {(products / maximum(freedom, 0)).to(dtype)})
      .as<Tensor>();
}

static Tensor correlation(Tensor x) {
  Tensor c = covariance(x, 1, {}, {});
  if (c.rank() == 0)
    return apply(Function::Div, {c, c});
  auto variances = call("aten.diagonal", {c}).as<Tensor>();
  Tensor deviations = sqrt(c.is(Complexes) ? real(variances) : variances);
  c = c / deviations.unsqueeze(1) / deviations;
  auto clip = [](const Tensor &part) { return minimum(maximum(part, -1), 1); };
  return c.is(Complexes) ? makeComplex(clip(real(c)), clip(imag(c))) : clip(c);
}

void addCovariances(Table &table) {
  table.add("aten.cov(Tensor self, *, int correction=1, Tensor? fweights=None, "
            "Tensor? aweights=None)",
            covariance);
  table.add("aten.corrcoef(Tensor self)", correlation);
}

} // namespace thunderc::importer

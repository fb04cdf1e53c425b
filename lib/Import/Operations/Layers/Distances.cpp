//===- Distances.cpp - Distances between vectors --------------------------===//

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

static Tensor norm(const Tensor &x, double p, ArrayRef<int64_t> dims,
                   bool keepdim = false) {
  return call("aten.linalg_vector_norm", {x, p, dims, keepdim}).as<Tensor>();
}

/// Between the rows of a and those of b, which broadcast.
static Tensor distances(const Tensor &a, const Tensor &b, double p) {
  require(p >= 0, "p must not be negative, but got {0}", p);
  requireSameDType(a, {b});
  Tensor differences = widenFloats(a) - b.widen();
  if (a.size(-1) == 0)
    return sum(differences, -1).to(a.dtype());
  if (p == 2)
    return sqrt(Tensor(builder().dot(differences, differences,
                                     differences.rank() - 1)))
        .to(a.dtype());
  return norm(differences, p, -1).to(a.dtype());
}

static Tensor crossDistances(const Tensor &a, const Tensor &b, double p) {
  require(a.rank() >= 2 && b.rank() >= 2 && demandEqual(a.size(-1), b.size(-1)),
          "expected matrices with the same number of columns, but got shapes "
          "{0} and {1}",
          a.shape(), b.shape());
  return distances(a.unsqueeze(-2), b.unsqueeze(-3), p);
}

/// The part of the matrix of distances that is above its diagonal, row by row.
static Tensor pairDistances(Tensor x, double p) {
  requireRank("the input", x, 2, 2);
  Expr n = x.size(0);
  Exprs shape{floorDiv(n * (n - 1), 2), x.size(1)};
  // Counted from the end, the rows start at the triangular numbers.
  Tensor back = (shape[0] - 1) - positions({shape[0], 1}, 0);
  Tensor row = ((sqrt((8 * back + 1).to(DType::F64)) - 1) / 2).to(DType::I64);
  Tensor column = back - ((row * (row + 1)) >> 1);
  auto rows = [&](const Tensor &which) {
    return builder().gather(
        x, shape, valuesOf({which.expand(shape), positions(shape, 1)}));
  };
  return distances(rows((n - 2) - row), rows((n - 1) - column), p);
}

/// The gradient of the rows of a, given their distances to those of b.
static Tensor crossBackward(Tensor grad, Tensor a, Tensor b, double p,
                            Tensor given) {
  Exprs shape(crossDistances(a, b, p).shape());
  requireShape("grad_output", grad, shape);
  requireShape("the distances", given, shape);
  Tensor differences = a.widen().unsqueeze(-2) - b.widen().unsqueeze(-3);
  // Only then does eager not broadcast the batch.
  if (differences.numel() == 0)
    return layoutLike(fullLike(a, 0), a);
  Tensor distance = given.widen().unsqueeze(-1), slopes = sign(differences);
  if (p == 0)
    slopes = fullLike(slopes, 0);
  else if (p == infinity)
    slopes = where(abs(differences).to(a.dtype()) == distance, slopes, 0);
  else if (p != 1)
    slopes = where((distance == 0) | (differences == 0), 0,
                   slopes * pow(abs(differences) / distance, p - 1));
  return contiguousCopy(
      sum(slopes * grad.widen().unsqueeze(-1), -2).to(a.dtype()));
}

static Tensor pairBackward(Tensor grad, Tensor x, double p, Tensor given) {
  requireRank("the input", x, 2, 2);
  Expr n = x.size(0), pairs = floorDiv(n * (n - 1), 2);
  Tensor i = positions({n, n}, 0), j = positions({n, n}, 1),
         row = minimum(i, j);
  Tensor places =
      where(i == j, pairs, ((row * ((2 * n - 1) - row)) >> 1) + abs(i - j) - 1);
  // The whole matrix, with a zero on its diagonal.
  auto square = [&](StringRef name, const Tensor &above) -> Tensor {
    requireShape(name, above, pairs);
    return builder().gather(cat({above, full(Expr(1), 0, above.dtype())}, 0),
                            {n, n}, places.value());
  };
  return crossBackward(square("grad_output", grad), x, x, p,
                       square("the distances", given));
}

static Tensor cosineSimilarity(Tensor a, Tensor b, int64_t dim, double eps) {
  DType dtype = commonType({a, b});
  requireKind(dtype, Floats);
  require(eps >= 0, "eps must not be negative, but got {0}", eps);
  auto unit = [&](const Tensor &x) {
    Tensor wide = x.to(dtype).widen().expand(broadcastShape({a, b}));
    return wide / maximum(norm(wide, 2, dim, true), eps);
  };
  return sum(unit(a) * unit(b), dim).to(dtype);
}

/// Sums over every dimension but `dim`, or over all for -1.
static Tensor sumOfOthers(Tensor x, int64_t dim) {
  Ints others = dimRange(0, x.rank());
  if (dim != -1)
    llvm::erase(others, wrapDim(dim, x.rank()));
  return others.empty() ? x : sum(x, others, true);
}

/// The weight, and the norms of its direction.
static Tensors weightNorm(Tensor direction, Tensor length, int64_t dim) {
  Tensor wide = widenFloats(direction);
  Tensor norms = sqrt(sumOfOthers(wide * wide, dim));
  return {(wide * (length.widen() / norms)).to(direction.dtype()), norms};
}

static Tensors weightNormBackward(Tensor grad, Tensor direction, Tensor length,
                                  Tensor norms, int64_t dim) {
  Tensor wide = widenFloats(grad), unit = widenFloats(direction) / norms;
  Tensor along = sumOfOthers(wide * unit, dim);
  Tensor across = (wide - unit * along) * (length.widen() / norms);
  return {across.to(direction.dtype()), along.to(length.dtype())};
}

void addDistances(Table &table) {
  table.add("aten.cdist|aten._cdist_forward(Tensor x1, Tensor x2, float p=2, "
            "int? compute_mode=None)",
            crossDistances);
  table.add("aten._euclidean_dist(Tensor x1, Tensor x2)",
            [](Tensor a, Tensor b) { return crossDistances(a, b, 2); });
  table.add("aten.pdist|aten._pdist_forward(Tensor self, float p=2)",
            pairDistances);
  table.laidOut(
      "aten._cdist_backward(Tensor grad_output, Tensor x1, Tensor x2, "
      "float p, Tensor cdist)",
      crossBackward);
  table.add("aten._pdist_backward(Tensor grad_output, Tensor self, float p, "
            "Tensor pdist)",
            pairBackward);
  table.add("aten.pairwise_distance(Tensor x1, Tensor x2, float p=2, float "
            "eps=1e-06, bool keepdim=False)",
            [](Tensor a, Tensor b, double p, double eps, bool keepdim) {
              return norm(a - b + eps, p, -1, keepdim);
            });
  table.add("aten.cosine_similarity(Tensor x1, Tensor x2, int dim=1, float "
            "eps=1e-08)",
            cosineSimilarity);
  table.add("aten._weight_norm_interface(Tensor v, Tensor g, int dim=0)",
            weightNorm);
  table.add("aten._weight_norm_interface_backward(Tensor grad_w, Tensor "
            "saved_v, Tensor saved_g, Tensor saved_norms, int dim)",
            weightNormBackward);
  table.add("aten.norm_except_dim(Tensor v, int pow=2, int dim=0)",
            [](Tensor x, double p, int64_t dim) {
              if (dim == -1)
                return norm(x, p, {});
              Ints others = dimRange(0, x.rank() + 1);
              llvm::erase(others, wrapDim(dim, x.rank()));
              return norm(x.unsqueeze(-1), p, others, true).squeeze(-1);
            });
  table.add("aten._weight_norm(Tensor v, Tensor g, int dim=0)",
            [](Tensor direction, Tensor length, int64_t dim) {
              return weightNorm(direction, length, dim)[0];
            });
}

} // namespace thunderc::importer

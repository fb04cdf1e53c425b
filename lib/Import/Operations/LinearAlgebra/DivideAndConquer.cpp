//===- DivideAndConquer.cpp - Eigenvalues of a tridiagonal matrix ---------===//
//
// Cuppen's method. The matrix is torn into small blocks, whose eigenpairs come
// from rotations. Neighbouring blocks are then merged, all pairs at once:
//
//   [ T1     ]
//   [     T2 ] + |b| u u^T
//
// Here b is the "link", the element that joined the blocks, and u is +-1 in the
// two rows beside the tear and 0 elsewhere. In the basis of the blocks'
// eigenvectors, that matrix is diag(d) + z z^T, where d has their eigenvalues.
// Its own eigenvalues are the roots x of the secular equation
// 1 + sum(z^2 / (d - x)) = 0. Each d is a pole, with the weight z^2, and one
// root lies above each pole. A merge takes the same steps for any data, so it
// suits a batch and a GPU.
//
//===----------------------------------------------------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

/// The most rows in a block that rotations solve. Each halving of this adds a
/// merge to compile.
static constexpr int64_t maxLeaf = 12;

namespace {
/// The eigenpairs of a batch of blocks. The eigenvectors' first and last
/// elements are kept apart too, since the eigenvalues need no others.
struct Blocks {
  Eigenpairs pairs;
  Tensor first, last;
};
} // namespace

/// The root x of `1 + sum(weights / (gaps - x))` between 0 and `bound`, for
/// each row of `gaps`. Those are the poles, shifted so that the one nearest to
/// the root is at 0. `bound` may be negative.
static Tensor solveSecular(const Tensor &gaps, const Tensor &weights,
                           const Tensor &bound) {
  // The root may be as small as 2^-128 of the bound, so its logarithm is
  // bisected. That leaves it between `inner` and `outer`, 2^(1/8) apart.
  constexpr int64_t bisections = 10;
  // Newton's steps then square the relative error.
  constexpr int64_t refinements = 5;
  Tensor outer = repeat(
      bisections, {bound, full({}, 0x1p-64, DType::F64)},
      [&](const Tensor &, ArrayRef<Tensor> state) {
        Tensor trial = state[0] * state[1];
        Tensor value = 1 + sum(weights / (gaps - trial), -1, true);
        return Tensors{where((value >= 0) == (bound > 0), trial, state[0]),
                       sqrt(state[1])};
      })[0];
  Tensor inner = outer * std::exp2(-0.125);
  return repeat(
      refinements, outer, [&](const Tensor &, ArrayRef<Tensor> state) {
        Tensor inverse = 1 / (gaps - state[0]), terms = weights * inverse;
        Tensor x = state[0] -
                   (1 + sum(terms, -1, true)) / sum(terms * inverse, -1, true);
        return Tensors{
            minimum(maximum(x, minimum(inner, outer)), maximum(inner, outer))};
      })[0];
}

/// Of `diag(d) + z z^T`, where d and z are columns. In the matrices below, a
/// row is for a root and a column is for a pole.
static Eigenpairs ofRankOneUpdate(const Tensor &d, const Tensor &z) {
  Tensor scale = scaleOf(maximum(abs(d), sum(z * z, -2, true)), -2);
  Tensor weights = z * z * (1 / scale), total = sum(weights, -2, true);
  // A pole with a negligible weight is an eigenvalue as it is ("deflation").
  Tensor counts = weights * total > 0x1p-106;
  weights = transposed(where(counts, weights, 0));

  // The formulas need distinct poles. Once rounded, two are equal or at least
  // 2^-60 apart, and a far smaller nudge separates the equal ones.
  Tensor poles = round(d / scale * 0x1p60) * 0x1p-60;
  Tensor own = rowNumbers(d);
  auto gapsFrom = [&](const Tensor &pole) {
    auto nudge = [](const Tensor &k) { return k.to(DType::F64) * 0x1p-140; };
    return where(transposed(counts),
                 (transposed(poles) - rowsAt(poles, pole)) +
                     (nudge(transposed(own)) - nudge(pole)),
                 infinity);
  };

  // A root is kept as its offset from the nearer of the poles around it, so
  // that its distance to that pole has all its digits. The equation's sign
  // halfway between the two tells which is nearer.
  Tensor gaps = gapsFrom(own);
  Tensors above = extremeAlong(Combiner::Min, where(gaps > 0, gaps, infinity),
                               gaps.rank() - 1);
  Tensor isLast = above[0] == infinity;
  Tensor reach = where(isLast, total, above[0] * 0.5);
  Tensor isLow = isLast | (1 + sum(weights / (gaps - reach), -1, true) >= 0);
  Tensor origin = where(isLow, own, above[1]), fromOrigin = gapsFrom(origin);
  Tensor offset =
      solveSecular(fromOrigin, weights, where(isLow, reach, -reach));

  // Gu and Eisenstat's z, for which these roots are exact. It makes the vectors
  // orthogonal however close the roots are.
  Tensor distances = fromOrigin - offset, isOwn = own == transposed(own);
  Tensor ratios = where(counts, distances / where(isOwn, -1, gaps), 1);
  Tensor exact =
      copysign(sqrt(reduce(Combiner::Prod, ratios, -2, true)), transposed(z));
  Tensor rows = where(transposed(counts), exact / distances, 0);
  return {
      where(counts, rowsAt(d, origin) + offset * scale, d),
      where(counts, rows * rsqrt(squaredLengths(rows)), isOwn.to(DType::F64))};
}

/// `links` has the element between the two blocks of each pair.
static Blocks mergePairs(const Blocks &blocks, const Tensor &links) {
  Expr half = heightOf(blocks.first);
  auto paired = [&](const Tensor &x) {
    Exprs shape(links.shape());
    shape.append({2, half, widthOf(x)});
    return x.reshape(shape);
  };
  auto side = [&](const Tensor &x, int64_t k) {
    return paired(x).select(-3, k);
  };
  Tensor link = links.unsqueeze(-1).unsqueeze(-1), root = sqrt(abs(link));
  Eigenpairs update = ofRankOneUpdate(
      cat({side(blocks.pairs.values, 0), side(blocks.pairs.values, 1)}, -2),
      cat({side(blocks.last, 0) * root,
           side(blocks.first, 1) * copysign(root, link)},
          -2));
  auto mixed = [&](const Tensor &x, int64_t k) {
    return matrixProduct(columnRange(update.rows, k * half, (k + 1) * half),
                         side(x, k));
  };
  const Tensor &rows = blocks.pairs.rows;
  return {{update.values, cat({mixed(rows, 0), mixed(rows, 1)}, -1)},
          mixed(blocks.first, 0),
          mixed(blocks.last, 1)};
}

/// The diagonal `d` and the off-diagonal `e` have a row for each block. The
/// last `e` of a row links that block to the next.
static Blocks tearIntoLeaves(const Tensor &d, const Tensor &e) {
  Expr size = widthOf(d);
  Tensor row = positions({size, 1}, 0), column = transposed(row);
  Tensor after = abs(columnRange(e, size - 1, size));
  // The last link is 0, which also serves before the first block.
  Tensor before = call("aten.roll", {after, 1, -2}).as<Tensor>();
  Tensor torn =
      d - where(column == 0, before, where(column == size - 1, after, 0));
  Tensor leaves = where(row == column, torn.unsqueeze(-2),
                        where(row == column + 1, e.unsqueeze(-2),
                              where(row + 1 == column, e.unsqueeze(-1), 0)));
  Tensor scale = scaleOf(leaves, {-2, -1});
  auto [values, rows] =
      Eigenpairs::byRotations(leaves * (1 / scale), DType::F64);
  return {{values * scale, rows},
          columnRange(rows, 0, 1),
          columnRange(rows, size - 1, size)};
}

Eigenpairs Eigenpairs::ofTridiagonal(const Tensor &diagonal,
                                     const Tensor &offDiagonal) {
  int64_t n = diagonal.size(-1).hint();
  auto count = static_cast<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeilSigned(n, maxLeaf)));
  int64_t size = llvm::divideCeilSigned(n, count);
  auto inLeaves = [&](const Tensor &x, const Tensor &filling) {
    Exprs shape(x.shape().drop_back());
    shape.append({count, size});
    return cat({x, filling.expand(withLast(x.shape(), Expr(count * size - n)))},
               -1)
        .reshape(shape);
  };
  // Zeros fill the matrix up to whole leaves. Nothing links them to the rest,
  // so their eigenpairs stay the last, and are cut off at the end.
  Tensor zero = full({}, 0, DType::F64), e = inLeaves(offDiagonal, zero);
  Blocks blocks = tearIntoLeaves(inLeaves(diagonal, zero), e);
  for (int64_t step = 1; step < count; step *= 2)
    blocks = mergePairs(
        blocks, e.select(-1, size - 1).slice(-1, step - 1, count, 2 * step));
  auto whole = [&](const Tensor &x) { return rowRange(x.squeeze(-3), 0, n); };
  return {whole(blocks.pairs.values),
          columnRange(whole(blocks.pairs.rows), 0, n)};
}

} // namespace thunderc::importer

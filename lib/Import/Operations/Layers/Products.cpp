//===- Products.cpp - Products of matrices and vectors --------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Contraction.h"
#include "Values/Loops.h"
#include <map>

namespace thunderc::importer {

static Tensor matmul(const Tensor &a, const Tensor &b) {
  return wideMatmul(a, b).to(a.dtype());
}

/// The widened product of operands with given ranks, and no broadcasting.
template <int64_t rankOfA, int64_t rankOfB>
static Tensor strictProduct(const Tensor &a, const Tensor &b) {
  requireRank("the first operand", a, rankOfA, rankOfA);
  requireRank("the second operand", b, rankOfB, rankOfB);
  require(rankOfA < 3 || demandEqual(a.size(0), b.size(0)),
          "the batches of shapes {0} and {1} differ in size", a.shape(),
          b.shape());
  return wideMatmul(a, b);
}

static Tensor outer(const Tensor &a, const Tensor &b) {
  requireRank("the first vector", a, 1, 1);
  requireRank("the second vector", b, 1, 1);
  return call("aten.mul", {a.unsqueeze(1), b}).as<Tensor>();
}

/// `beta * x + alpha * product`. With a beta of 0, NaN in x does not count.
static Tensor accumulate(const Tensor &x, const Tensor &beta,
                         const Tensor &product, const Tensor &alpha) {
  auto scale = [](const Tensor &y, const Tensor &factor) {
    return factor.equals(1) ? y : y * checkedCast(factor, y.dtype());
  };
  Tensor addend = x.to(product.dtype()).expand(product.shape());
  Tensor alone = scale(product, alpha);
  if (beta.equals(0))
    return alone;
  Tensor total = alone + scale(addend, beta);
  return beta.constant() ? total : where(beta == 0, alone, total);
}

static Tensor linear(Tensor x, Tensor weight, MaybeTensor bias) {
  requireRank("weight", weight, 1, 2);
  requireSameDType(x, {bias});
  Tensor product = wideMatmul(x, weight.transpose(0, -1));
  return (bias ? accumulate(*bias, 1, product, 1) : product).to(x.dtype());
}

static Tensor bilinear(Tensor a, Tensor b, Tensor weight, MaybeTensor bias) {
  requireRank("weight", weight, 3, 3);
  require(a.rank() > 0 && demandEqual(a.size(-1), weight.size(1)),
          "an input of shape {0} does not suit a weight of shape {1}",
          a.shape(), weight.shape());
  Exprs shape(a.shape());
  shape.back() = weight.size(2);
  requireShape("input2", b, shape);
  requireShape("bias", bias, weight.size(0));
  requireSameDType(a, {b, bias});
  Expr rows = product(a.shape().drop_back());
  Tensor half =
      contract({a.reshape({rows, a.size(-1)}), "ni"}, {weight, "oij"}, "noj");
  Tensor result = contract({half, "noj"},
                           {b.widen().reshape({rows, b.size(-1)}), "nj"}, "no");
  shape.back() = weight.size(0);
  return (bias ? result + *bias : result).reshape(shape).to(a.dtype());
}

static Tensor trilinear(Tensor a, Tensor b, Tensor c, Ints newInA, Ints newInB,
                        Ints newInC, Ints summed) {
  auto grow = [](const Tensor &x, const Ints &dims) {
    return keepDims(x.widen(), dims, x.rank() + std::ssize(dims));
  };
  requireSameDType(a, {b, c});
  return sum(grow(a, newInA) * grow(b, newInB) * grow(c, newInC), summed)
      .to(a.dtype());
}

static Tensor chain(Tensors factors) {
  require(!factors.empty(), "expected at least one matrix");
  // Finding the order takes cubic time.
  constexpr size_t longestChain = 128;
  if (factors.size() > longestChain) {
    Tensors later(factors.begin() + factors.size() / 2, factors.end());
    factors.truncate(factors.size() / 2);
    Tensor left = chain(factors);
    return matmul(left, chain(later));
  }
  for (const Tensor &factor : factors)
    requireRank(
        "each factor", factor,
        &factor == factors.begin() || &factor == &factors.back() ? 1 : 2, 2);
  // By dynamic programming, as in eager. Factor k has sizes[k] rows.
  size_t count = factors.size();
  auto sizes = llvm::map_to_vector(factors, [](const Tensor &factor) {
    return static_cast<double>(factor.size(0).hint());
  });
  if (factors.front().rank() == 1)
    sizes.front() = 1;
  sizes.push_back(factors.back().rank() == 1
                      ? 1
                      : static_cast<double>(factors.back().size(1).hint()));
  // The least multiplications for a range of factors, and where that cuts it.
  std::map<std::pair<size_t, size_t>, std::pair<double, size_t>> best;
  for (size_t length = 2; length <= count; ++length)
    for (size_t begin = 0, end = length; end <= count; ++begin, ++end) {
      auto &least = best[{begin, end}] = {infinity, 0};
      for (size_t cut = begin + 1; cut < end; ++cut)
        least =
            std::min(least, {best[{begin, cut}].first + best[{cut, end}].first +
                                 sizes[begin] * sizes[cut] * sizes[end],
                             cut});
    }
  auto multiply = [&](auto &self, size_t begin, size_t end) -> Tensor {
    if (end - begin == 1)
      return factors[begin];
    size_t cut = best[{begin, end}].second;
    Tensor left = self(self, begin, cut);
    return matmul(left, self(self, cut, end));
  };
  return multiply(multiply, 0, count);
}

/// A product for each group of the terms, as for the experts' gradients.
static Tensor groupedTerms(const Tensor &a, const Tensor &b,
                           const Tensor &ends) {
  Exprs shape{ends.size(0), a.size(0), b.size(1)};
  return repeat(shape[0], {full(shape, 0, a.dtype()), full({}, 0, DType::I64)},
                [&](const Tensor &group, ArrayRef<Tensor> state) {
                  Tensor end = minimum(rowOf(ends, group), a.size(1));
                  Expr count =
                      sizeFromData(end - state[1], {0, a.size(1).range().max});
                  Tensor terms = positions(count, 0) + state[1];
                  return Tensors{withRow(state[0], group,
                                         matmul(selectAlong(a, 1, terms),
                                                selectAlong(b, 0, terms))),
                                 end};
                })[0];
}

/// Rows, or else columns, belong to the group whose range holds them.
static Tensor groupedProduct(Tensor a, Tensor b, Tensor ends) {
  require(ends.rank() == 1 && ends.is(Integers) && a.rank() + b.rank() <= 5 &&
              a.rank() >= 2 && b.rank() >= 2,
          "expected two matrices, or a matrix and a batch, and a vector of "
          "integer offsets, but got shapes {0}, {1} and {2}",
          a.shape(), b.shape(), ends.shape());
  if (a.rank() == 3)
    return groupedProduct(b.transpose(0, 1), a.transpose(1, 2), ends)
        .transpose(0, 1);
  requireSameDType(a, {b});
  require(demandEqual(a.size(1), b.size(-2)),
          "shapes {0} and {1} cannot be multiplied", a.shape(), b.shape());
  Expr groups = ends.size(0);
  if (b.rank() == 2)
    return groupedTerms(a, b, ends.to(DType::I64));
  require(demandEqual(b.size(0), groups),
          "there are {0} matrices, but {1} offsets", b.size(0), groups);
  Tensor group = sum((positions({a.size(0), 1}, 0) >= ends).to(DType::I64), 1);
  // The pass group-products takes the rows of each group together.
  Tensor products = contract(
      {a, "mk"}, {selectAlong(b.transpose(1, 2), 0, group), "mnk"}, "mn");
  return where((group < groups).unsqueeze(1), products, 0).to(a.dtype());
}

static Tensor groupedMatmul(Tensor a, Tensor b, MaybeTensor ends, Object bias,
                            std::optional<DType> dtype) {
  require(bias.isNone() && dtype.value_or(a.dtype()) == a.dtype(),
          "eager supports neither a bias nor another out_dtype");
  Tensor result =
      ends ? groupedProduct(a, b, *ends) : strictProduct<3, 3>(a, b);
  // Eager aligns each row to 16 bytes.
  int64_t alignment = 16 / info(a.dtype()).bytes;
  Exprs strides{ceilDiv(result.size(-1), alignment) * alignment, 1};
  if (result.rank() == 3)
    strides.insert(strides.begin(), result.size(1) * strides[0]);
  return builder().layout(result.to(a.dtype()), LayoutRule::Strides, {},
                          strides);
}

static Tensor kronecker(Tensor a, Tensor b) {
  Exprs ofA, ofB, shape;
  for (int64_t dim = -std::max(a.rank(), b.rank()); dim < 0; ++dim) {
    Expr outer = -dim <= a.rank() ? a.size(dim) : 1;
    Expr inner = -dim <= b.rank() ? b.size(dim) : 1;
    ofA.append({outer, 1});
    ofB.append({1, inner});
    shape.push_back(outer * inner);
  }
  return call("aten.mul", {a.reshape(ofA), b.reshape(ofB)})
      .as<Tensor>()
      .reshape(shape);
}

static Tensor cross(Tensor a, Tensor b, int64_t dim) {
  requireSameDType(a, {b});
  require(a.rank() == b.rank() && a.size(dim) == 3 && b.size(dim) == 3,
          "expected operands of one rank with length 3 in dimension {0}, but "
          "got shapes {1} and {2}",
          dim, a.shape(), b.shape());
  auto rotate = [&](const Tensor &x, int64_t by) {
    return cat({x.slice(dim, by, 3), x.slice(dim, 0, by)}, dim).widen();
  };
  return (rotate(a, 1) * rotate(b, 2) - rotate(a, 2) * rotate(b, 1))
      .to(a.dtype());
}

static void addPlainAndAccumulating(Table &table) {
  using Product = Tensor (*)(const Tensor &, const Tensor &);
  auto plain = [&](StringRef schema, Product product) {
    table.add(schema,
              [=](Tensor a, Tensor b) { return product(a, b).to(a.dtype()); });
  };
  plain("aten.matmul|aten.linalg_matmul(Tensor self, Tensor other)",
        wideMatmul);
  plain("aten.mm(Tensor self, Tensor mat2)", strictProduct<2, 2>);
  plain("aten.bmm(Tensor self, Tensor mat2)", strictProduct<3, 3>);
  plain("aten.mv(Tensor self, Tensor vec)", strictProduct<2, 1>);
  plain("aten.dot(Tensor self, Tensor tensor)", strictProduct<1, 1>);
  plain("aten.vdot(Tensor self, Tensor other)",
        [](const Tensor &a, const Tensor &b) {
          return strictProduct<1, 1>(conj(a), b);
        });

  auto accumulating = [&](StringRef schema, Product product) {
    table.add(schema,
              [=](Tensor x, Tensor a, Tensor b, Tensor beta, Tensor alpha) {
                requireSameDType(x, {a});
                return accumulate(x, beta, product(a, b), alpha).to(x.dtype());
              });
  };
#define FACTORS ", *, Scalar beta=1, Scalar alpha=1)"
  accumulating("aten.addmm(Tensor self, Tensor mat1, Tensor mat2" FACTORS,
               strictProduct<2, 2>);
  accumulating("aten.addmv(Tensor self, Tensor mat, Tensor vec" FACTORS,
               strictProduct<2, 1>);
  accumulating("aten.baddbmm(Tensor self, Tensor batch1, Tensor batch2" FACTORS,
               strictProduct<3, 3>);
  accumulating("aten.addbmm(Tensor self, Tensor batch1, Tensor batch2" FACTORS,
               [](const Tensor &a, const Tensor &b) {
                 return sum(strictProduct<3, 3>(a, b), 0);
               });
  table.laidOut(
      "aten.addr(Tensor self, Tensor vec1, Tensor vec2" FACTORS,
      [](Tensor x, Tensor a, Tensor b, Tensor beta, Tensor alpha) {
        DType dtype = commonType({x, a, b});
        for (const Tensor &factor : {beta, alpha})
          requireFits(factor, dtype);
        Tensor product = outer(a.to(dtype).widen(), b.to(dtype).widen());
        return elementwiseLayout(accumulate(x, beta, product, alpha).to(dtype),
                                 {x, a.unsqueeze(1), b});
      });
#undef FACTORS
}

void addProducts(Table &table) {
  addPlainAndAccumulating(table);
  table.add("aten.linear(Tensor input, Tensor weight, Tensor? bias=None)",
            linear);
  table.add("aten.bilinear(Tensor input1, Tensor input2, Tensor weight, "
            "Tensor? bias=None)",
            bilinear);
  table.add("aten._trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, "
            "int[] expand2, int[] expand3, int[] sumdim, int unroll_dim=1)",
            trilinear);
  table.laidOut("aten._grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, "
                "Tensor? bias=None, ScalarType? out_dtype=None)",
                groupedMatmul);
  // Hugging Face's mixtures of experts export this unless they are bfloat16.
  table.add("transformers.grouped_mm_fallback(Tensor input, Tensor weight, "
            "Tensor offs)",
            groupedProduct);
  table.add("aten.linalg_multi_dot|aten.chain_matmul(Tensor[] tensors)", chain);
  table.laidOut("aten.outer|aten.ger(Tensor self, Tensor vec2)", outer);
  table.laidOut("aten.kron(Tensor self, Tensor other)", kronecker);
  table.add("aten.linalg_vecdot(Tensor x, Tensor y, *, int dim=-1)",
            [](Tensor a, Tensor b, int64_t dim) {
              requireKind(a.dtype(), Inexact);
              requireSameDType(a, {b});
              return sum(conj(a).widen() * b.widen(), dim).to(a.dtype());
            });
  table.add("aten.linalg_cross(Tensor self, Tensor other, *, int dim=-1)",
            cross);
  table.add("aten.cross(Tensor self, Tensor other, int? dim=None)",
            [](Tensor a, Tensor b, std::optional<int64_t> dim) {
              const Expr *first = llvm::find(a.shape(), 3);
              require(dim || first != a.shape().end(),
                      "shape {0} has no dimension of size 3", a.shape());
              return cross(a, b, dim.value_or(first - a.shape().begin()));
            });
}

} // namespace thunderc::importer

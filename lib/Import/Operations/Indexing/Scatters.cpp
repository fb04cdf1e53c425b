//===- Scatters.cpp - Gathers and scatters along one dimension ------------===//

#include "Operations/Along.h"

#include "llvm/ADT/StringSwitch.h"

namespace thunderc::importer {
namespace {

/// How updates meet each other and what was there. By default they replace it.
struct Merge {
  std::optional<Combiner> combiner;
  bool averages = false;
  bool includesSelf = true;
};

Merge mergeNamed(StringRef name, bool includesSelf = true) {
  auto combiner = llvm::StringSwitch<std::optional<Combiner>>(name)
                      .Cases({"add", "mean"}, Combiner::Sum)
                      .Case("multiply", Combiner::Prod)
                      .Case("max", Combiner::Max)
                      .Case("min", Combiner::Min)
                      .Default(symbolizeCombiner(name));
  require(combiner.has_value(),
          "reduce must be sum, prod, mean, amax or amin, but got '{0}'", name);
  return {combiner, name == "mean", includesSelf};
}

/// The index has been checked, and has the shape of the updates.
Tensor scatterAlong(const Tensor &x, int64_t dim, const Tensor &index,
                    const Tensor &updates, Merge merge) {
  auto scatter = [&, indices = indicesAlong(dim, index)](
                     const Tensor &base, const Tensor &values,
                     std::optional<Combiner> combiner = {}) -> Tensor {
    return builder().scatter(
        base, values.to(base.dtype()).expand(index.shape()), indices, combiner);
  };
  if (!merge.combiner)
    return scatter(x, updates);
  Tensor base = x.widen();
  // Any one update is a fit start for an extreme.
  if (!merge.includesSelf)
    base = scatter(base, merge.combiner == Combiner::Sum    ? Tensor(0)
                         : merge.combiner == Combiner::Prod ? Tensor(1)
                                                            : updates);
  Tensor result = scatter(base, updates, merge.combiner);
  if (merge.averages) {
    Tensor counts =
        maximum(scatter(full(x.shape(), int{merge.includesSelf}, DType::I64), 1,
                        Combiner::Sum),
                1);
    result = x.is(Inexact)
                 ? result / counts
                 : call("aten.floor_divide", {result, counts}).as<Tensor>();
  }
  return result.to(x.dtype());
}

/// An index may be smaller than what it indexes, except along `dim`.
void requireWithin(const Tensor &index, const Tensor &x, StringRef name,
                   int64_t dim = -1) {
  require(atLeast1d(index).rank() == atLeast1d(x).rank(),
          "the index must have the same number of dimensions as {0}, but their "
          "shapes are {1} and {2}",
          name, index.shape(), x.shape());
  for (int64_t d : dimRange(0, index.rank()))
    require(d == dim || demandAtMost(index.size(d), x.size(d)),
            "expected the index's size {0} to be no larger than {1}'s {2} at "
            "dimension {3}",
            index.shape(), name, x.shape(), d);
}

Tensor checkedAlong(const Tensor &x, int64_t dim, const Tensor &index,
                    bool wrapNegative = false) {
  requireIndexType(index);
  require(x.size(dim) != 0 || index.numel() == 0,
          "index is out of bounds for dimension {0} with size 0", dim);
  return atLeast1d(checkedIndex(index, x.size(dim), wrapNegative));
}

Tensor sourceFor(const Tensor &x, const Tensor &source) {
  if (source.isNumber())
    return checkedCast(source, x.dtype());
  require(
      source.dtype() == x.dtype(),
      "expected self and the source to have the same dtype, but got {0} and "
      "{1}",
      x.dtype(), source.dtype());
  return atLeast1d(source);
}

Tensor gather(Tensor x, int64_t dim, Tensor index) {
  dim = wrapDim(dim, x.rank());
  if (index.numel() == 0)
    return full(index.shape(), 0, x.dtype());
  requireWithin(index, x, "self", dim);
  return gatherAlong(atLeast1d(x), dim, checkedAlong(x, dim, index))
      .reshape(index.shape());
}

Tensor takeAlongDim(Tensor x, Tensor index, MaybeInt given) {
  require(index.dtype() == DType::I64,
          "the indices must have dtype torch.int64, but got {0}",
          index.dtype());
  if (!given)
    return gather(flattened(x), 0, flattened(index));
  require(x.rank() == index.rank() && x.rank() > 0,
          "input and indices should have the same, positive number of "
          "dimensions, but got {0} and {1}",
          x.rank(), index.rank());
  int64_t dim = wrapDim(*given, x.rank());
  Exprs shape = broadcastShape(replaced(x.shape(), dim, 1), index.shape());
  return gatherAlong(x.expand(replaced(shape, dim, x.size(dim))), dim,
                     checkedAlong(x, dim, index.expand(shape), true));
}

Tensor scatter(const Tensor &x, int64_t dim, const Tensor &index,
               const Tensor &source, Merge merge) {
  dim = wrapDim(dim, x.rank());
  Tensor updates = sourceFor(x, source);
  if (index.numel() == 0)
    return x;
  requireWithin(index, x, "self", dim);
  Tensor places = checkedAlong(x, dim, index);
  if (!source.isNumber()) {
    requireWithin(index, source, "src");
    updates = builder().slice(updates, Exprs(places.rank(), 0), places.shape(),
                              Exprs(places.rank(), 1));
  }
  return scatterAlong(atLeast1d(x), dim, places, updates, merge)
      .reshape(x.shape());
}

/// A vector of indices that names whole slices of `x`, spread over them.
Tensor slicesNamed(const Tensor &x, int64_t dim, const Tensor &index,
                   bool wrapNegative = false) {
  require(index.rank() <= 1,
          "the index is supposed to be a vector, but has shape {0}",
          index.shape());
  return spread(checkedAlong(x, dim, index, wrapNegative),
                replaced(atLeast1d(x).shape(), dim, index.numel()), dim);
}

Tensor indexSelect(Tensor x, int64_t dim, Tensor index) {
  dim = wrapDim(dim, x.rank());
  Tensor result = gatherAlong(atLeast1d(x), dim, slicesNamed(x, dim, index));
  return x.rank() == 0 ? result.reshape({}) : result;
}

/// A number fills the slices, and only then may an index be negative.
Tensor scatterSlices(const Tensor &x, int64_t dim, const Tensor &index,
                     const Tensor &source, Merge merge) {
  dim = wrapDim(dim, x.rank());
  Tensor places = slicesNamed(x, dim, index, source.isNumber());
  Tensor updates = sourceFor(x, source);
  require(source.isNumber() || demandEqual(updates.shape(), places.shape()),
          "{0} indices along dimension {1} of shape {2} need a source of shape "
          "{3}, but got {4}",
          index.numel(), dim, x.shape(), places.shape(), source.shape());
  return scatterAlong(atLeast1d(x), dim, places, updates, merge)
      .reshape(x.shape());
}

/// Adds each element of each window to the place that it came from.
Tensor unfoldBackward(Tensor grad, Exprs sizes, int64_t dim, int64_t size,
                      int64_t step) {
  Tensor zeros = full(sizes, 0, grad.dtype());
  Tensor places =
      call("aten.unfold",
           {positions(zeros.numel(), 0).reshape(sizes), dim, size, step})
          .as<Tensor>();
  return scatterSlices(flattened(zeros), 0, flattened(places),
                       flattened(grad.expand(places.shape())), {Combiner::Sum})
      .reshape(sizes);
}

void addElementScatters(Table &table) {
#define OPERANDS "(Tensor self, int dim, Tensor index, "
  auto body = [](Tensor x, int64_t dim, Tensor index, Tensor source,
                 std::optional<StringRef> name) {
    require(!name || name == "add" || name == "multiply",
            "reduce must be either add or multiply, but got '{0}'",
            name.value_or(""));
    return scatter(x, dim, index, source, name ? mergeNamed(*name) : Merge());
  };
  table.add("aten.scatter.{src,reduce}" OPERANDS
            "Tensor src, *, str? reduce=None)",
            body);
  table.add("aten.scatter.{value,value_reduce}" OPERANDS
            "Scalar value, *, str? reduce=None)",
            body);
  table.add("aten.scatter_add" OPERANDS "Tensor src)",
            [](Tensor x, int64_t dim, Tensor index, Tensor source) {
              return scatter(x, dim, index, source, {Combiner::Sum});
            });
  table.add("aten.scatter_reduce.two" OPERANDS
            "Tensor src, str reduce, *, bool include_self=True)",
            [](Tensor x, int64_t dim, Tensor index, Tensor source,
               StringRef name, bool includesSelf) {
              return scatter(x, dim, index, source,
                             mergeNamed(name, includesSelf));
            });
}

void addSliceScatters(Table &table) {
  table.add("aten.index_copy" OPERANDS "Tensor source)",
            [](Tensor x, int64_t dim, Tensor index, Tensor source) {
              return scatterSlices(x, dim, index, source, {});
            });
  table.add(
      "aten.index_add" OPERANDS "Tensor source, *, Scalar alpha=1)",
      [](Tensor x, int64_t dim, Tensor index, Tensor source, Tensor alpha) {
        requireFits(alpha, source.dtype());
        return scatterSlices(x, dim, index, scaled(source, alpha),
                             {Combiner::Sum});
      });
  table.add("aten.index_reduce" OPERANDS
            "Tensor source, str reduce, *, bool include_self=True)",
            [](Tensor x, int64_t dim, Tensor index, Tensor source,
               StringRef name, bool includesSelf) {
              return scatterSlices(x, dim, index, source,
                                   mergeNamed(name, includesSelf));
            });
  table.laidOut(
      "aten.index_fill.{int_Scalar,int_Tensor}" OPERANDS "Tensor value)",
      [](Tensor x, int64_t dim, Tensor index, Tensor value) {
        require(value.rank() == 0, "the value must be 0-d, but has shape {0}",
                value.shape());
        return layoutLike(scatterSlices(x, dim, index, value.item(), {}), x);
      });
#undef OPERANDS
}

} // namespace

void addScatters(Table &table) {
  table.add("aten.gather(Tensor self, int dim, Tensor index, *, bool "
            "sparse_grad=False)",
            gather);
  table.add("aten.take_along_dim(Tensor self, Tensor indices, int? dim=None)",
            takeAlongDim);
  table.add("aten.index_select(Tensor self, int dim, Tensor index)",
            indexSelect);
  addElementScatters(table);
  addSliceScatters(table);
  table.add("aten.unfold_backward(Tensor grad_in, SymInt[] input_sizes, int "
            "dim, int size, int step)",
            unfoldBackward);
}

} // namespace thunderc::importer

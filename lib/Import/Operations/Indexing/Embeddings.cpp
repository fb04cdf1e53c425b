//===- Embeddings.cpp - Rows of a table, picked by number -----------------===//

#include "Operations/Along.h"

#include "thunderc/Prims/KnownStrides.h"

namespace thunderc::importer {

static Tensor embedding(Tensor weight, Tensor indices) {
  require(weight.rank() == 2, "weight must be 2-d, but has shape {0}",
          weight.shape());
  requireIndexType(indices);
  Exprs shape(indices.shape());
  shape.push_back(weight.size(1));
  Tensor rows = checkedIndex(indices, weight.size(0), /*wrapNegative=*/false);
  return builder().gather(
      weight, shape,
      valuesOf({rows.unsqueeze(-1).expand(shape), positions(shape, -1)}));
}

/// Row k of the result sums the `updates` whose place is k.
static Tensor sumInto(const Expr &rows, const Tensor &places,
                      const Tensor &updates) {
  return call("aten.index_add",
              {full(replaced(updates.shape(), 0, rows), 0, updates.dtype()), 0,
               places, updates})
      .as<Tensor>();
}

static Tensor embeddingBackward(Tensor grad, Tensor indices, Expr rows,
                                int64_t padding, bool scaleByFrequency) {
  Tensor places = flattened(indices);
  Tensor updates = grad.widen().reshape({places.numel(), grad.size(-1)});
  Tensor sums = sumInto(rows, places,
                        where((places != padding).unsqueeze(1), updates, 0));
  if (scaleByFrequency)
    sums = sums / maximum(sumInto(rows, places,
                                  full({places.numel(), 1}, 1, DType::I64)),
                          1);
  return sums.to(grad.dtype());
}

/// Scales down those of the picked rows whose norm exceeds `limit`.
static Tensor renormalize(Tensor weight, Tensor indices, double limit,
                          double p) {
  requireIndexType(indices);
  Tensor places =
      checkedIndex(flattened(indices), weight.size(0), /*wrapNegative=*/true);
  bool isDense = places.numel().hint() > weight.size(0).hint();
  Tensor rows = (isDense ? weight : embedding(weight, places)).widen();
  auto norms =
      call("aten.linalg_vector_norm", {rows, p, Ints{1}, true}).as<Tensor>();
  rows = where(norms > limit, rows * (limit / (norms + 1e-7)), rows);
  if (isDense) {
    Tensor isPicked = builder().scatter(
        full(weight.size(0), false, DType::Bool),
        full(places.shape(), true, DType::Bool), places.value());
    return layoutLike(
        where(isPicked.unsqueeze(1), rows.to(weight.dtype()), weight), weight);
  }
  return layoutLike(
      builder().scatter(weight, rows.to(weight.dtype()),
                        indicesAlong(0, spread(places, rows.shape(), 0))),
      weight);
}

/// ATen's codes for how the rows in a bag are combined.
enum BagMode : uint8_t { SumOfBag, MeanOfBag, MaxOfBag };

/// The bag that each of `count` indices falls in.
static Tensor bagNumbers(const Tensor &offsets, const Expr &count) {
  if (offsets.numel() != 0)
    builder().check(
        (offsets.select(0, 0) == 0) &
            (offsets.select(0, offsets.numel() - 1) <= count),
        FailureKind::Index,
        "offsets are out of range: they must start at 0, and not exceed " +
            count.str());
  return countPassed(offsets, count) - 1;
}

/// The row of each index's bag, or zeros if the index is left out.
static Tensor rowsOfBags(const Tensor &rows, const Tensor &indices,
                         const Tensor &bag, int64_t padding) {
  require(rows.rank() == 2 && indices.rank() == 1 && bag.rank() == 1 &&
              demandEqual(bag.size(0), indices.size(0)),
          "a gradient of shape {0} does not suit indices of shape {1} in bags "
          "of shape {2}",
          rows.shape(), indices.shape(), bag.shape());
  Tensor counts = (indices != padding) & (bag >= 0) & (bag < rows.size(0));
  if (rows.size(0) == 0)
    return full({indices.size(0), rows.size(1)}, 0, rows.dtype());
  return where(counts.unsqueeze(1),
               selectAlong(rows, 0, where(counts, bag, 0).to(DType::I64)), 0);
}

static Tensor bagBackward(Tensor grad, Tensor indices, Tensor bag, Tensor sizes,
                          Tensor sources, Expr rows, bool scaleByFrequency,
                          int64_t mode, MaybeTensor scales, int64_t padding) {
  require(grad.rank() == 2, "grad must be 2-d, but has shape {0}",
          grad.shape());
  Tensor shares = grad.widen();
  if (mode != SumOfBag)
    sizes = call("aten.narrow", {sizes, 0, 0, grad.size(0)})
                .as<Tensor>()
                .unsqueeze(1);
  if (mode == MaxOfBag) {
    Tensor places = checkedIndex(where(sizes > 0, sources, 0), rows,
                                 /*wrapNegative=*/false);
    return Tensor(
               builder().scatter(full({rows, grad.size(1)}, 0, shares.dtype()),
                                 where(sizes > 0, shares, 0),
                                 indicesAlong(0, places), Combiner::Sum))
        .to(grad.dtype());
  }
  Tensor updates =
      rowsOfBags(mode == MeanOfBag ? shares / maximum(sizes, 1) : shares,
                 indices, bag, padding);
  return embeddingBackward(scales ? updates * scales->unsqueeze(1) : updates,
                           indices, rows, padding, scaleByFrequency)
      .to(grad.dtype());
}

static bool hasDenseRows(const Tensor &x) {
  std::optional<Exprs> strides = prims::knownStrides(x);
  return !strides || strides->back() == 1;
}

/// The bags; each index's bag; the bags' sizes; and the rows of the maxima.
static Tensors embeddingBag(Tensor weight, Tensor indices, Tensor offsets,
                            int64_t mode, std::optional<Tensor> scales,
                            bool lastIsEnd, int64_t padding) {
  require(indices.rank() == 1 && offsets.rank() == 1,
          "indices and offsets must be 1-d, but have shapes {0} and {1}",
          indices.shape(), offsets.shape());
  require(mode >= SumOfBag && mode <= MaxOfBag, "invalid mode {0}", mode);
  require(!scales || (mode == SumOfBag && scales->shape() == indices.shape() &&
                      scales->dtype() == weight.dtype()),
          "per_sample_weights need the mode sum, the shape of the indices and "
          "the dtype of the weight");
  requireKind(weight.dtype(), Floats);
  requireIndexType(offsets);
  Expr bags = offsets.size(0) - int64_t{lastIsEnd};
  Tensor rows = embedding(weight, indices).widen();
  if (scales)
    rows = rows * scales->unsqueeze(1);

  // What is left out goes to a spare bag at the end.
  Tensor bag = bagNumbers(offsets, indices.size(0));
  Tensor place = padding < 0 ? bag : where(indices == padding, bags, bag);
  if (!provablyLess(0, offsets.size(0)))
    place = where(bag < 0, bags, place);
  auto sumBags = [&](const Tensor &values) -> Tensor {
    return builder().scatter(
        full(replaced(values.shape(), 0, bags + 1), 0, values.dtype()), values,
        indicesAlong(0, spread(place, values.shape(), 0)), Combiner::Sum);
  };
  auto combine = [&](const Tensor &values, const char *how) {
    return call("aten.index_reduce",
                {full(replaced(values.shape(), 0, bags + 1), 0, values.dtype()),
                 0, place, values, how},
                {{"include_self", false}})
        .as<Tensor>();
  };
  Tensor sizes = sumBags(fullLike(place, 1)), sources = sizes;
  Tensor output = mode == MaxOfBag ? combine(rows, "amax") : sumBags(rows);
  if (mode == MeanOfBag)
    output = output / maximum(sizes, 1).unsqueeze(1);
  if (mode == MaxOfBag)
    sources = combine(where(rows == selectAlong(output, 0, place),
                            indices.unsqueeze(1), INT32_MAX),
                      "amin");

  // Eager's fast path reports no bag numbers.
  if (mode == SumOfBag && padding < 0 && hasDenseRows(weight) &&
      (!scales || hasDenseRows(*scales)) &&
      (weight.dtype() == DType::F32 || weight.dtype() == DType::F16))
    bag = bag.slice(0, 0, 0);
  DType dtype = promoteTypes(indices.dtype(), offsets.dtype());
  return {output.slice(0, 0, bags).to(weight.dtype()), bag.to(dtype),
          sizes.slice(0, 0, bags).to(dtype),
          sources.slice(0, 0, bags).to(dtype)};
}

static Tensor oneHot(Tensor x, Expr classes) {
  require(x.dtype() == DType::I64,
          "expected an index tensor of dtype torch.int64, but got {0}",
          x.dtype());
  if (classes == -1) {
    require(demandElements(x.shape()),
            "cannot infer the number of classes from an empty tensor");
    classes =
        sizeFromData(amax(x, reducedDims(x, {})) + 1, {1, Range::highest});
  }
  require(demandLess(0, classes), "num_classes must be positive, but is {0}",
          classes);
  return (checkedIndex(x, classes, /*wrapNegative=*/false).unsqueeze(-1) ==
          positions(classes, 0))
      .to(DType::I64);
}

static void addBags(Table &table) {
  // Only the public operator counts a negative padding_idx from the end.
  auto add = [&](StringRef schema, bool isPublic, bool sizePerOffset) {
    table.add(schema, [=](Tensor weight, Tensor indices, Tensor offsets, bool,
                          int64_t mode, bool, std::optional<Tensor> scales,
                          bool lastIsEnd, MaybeInt padding) {
      if (isPublic && padding) {
        auto rows = Object(weight.size(0)).as<int64_t>();
        require(*padding >= -rows && *padding < rows,
                "padding_idx {0} is out of range for {1} embeddings", *padding,
                rows);
        *padding += *padding < 0 ? rows : 0;
      }
      Tensors results = embeddingBag(weight, indices, offsets, mode, scales,
                                     lastIsEnd, padding.value_or(-1));
      if (sizePerOffset && lastIsEnd)
        results[2] = cat({results[2], full(Expr(1), 0, results[2].dtype())}, 0);
      return results;
    });
  };
#define OPERANDS                                                               \
  "(Tensor weight, Tensor indices, Tensor offsets, bool "                      \
  "scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? "          \
  "per_sample_weights=None, bool include_last_offset=False, int? "             \
  "padding_idx=None)"
  add("aten.embedding_bag.{default,padding_idx}" OPERANDS, /*isPublic=*/true,
      /*sizePerOffset=*/false);
  add("aten._embedding_bag" OPERANDS, /*isPublic=*/false,
      /*sizePerOffset=*/false);
  add("aten._embedding_bag_forward_only" OPERANDS, /*isPublic=*/false,
      /*sizePerOffset=*/true);
#undef OPERANDS
}

static void addBagGradients(Table &table) {
#define SAVED                                                                  \
  "Tensor offset2bag, Tensor bag_size, Tensor maximum_indices, SymInt "        \
  "num_weights, bool scale_grad_by_freq, int mode, "
  table.add(
      "aten._embedding_bag_dense_backward(Tensor grad, Tensor indices, " SAVED
      "Tensor? per_sample_weights, int padding_idx=-1)",
      bagBackward);
  table.add("aten._embedding_bag_backward(Tensor grad, Tensor indices, Tensor "
            "offsets, " SAVED
            "bool sparse, Tensor? per_sample_weights, int padding_idx=-1)",
            [](Tensor grad, Tensor indices, Tensor offsets, Object,
               Tensor sizes, Tensor sources, Expr rows, bool scaleByFrequency,
               int64_t mode, bool sparse, MaybeTensor scales, int64_t padding) {
              require(!sparse, "sparse gradients are not supported");
              return bagBackward(
                  grad, indices, bagNumbers(offsets, indices.size(0)), sizes,
                  sources, rows, scaleByFrequency, mode, scales, padding);
            });
#undef SAVED
  table.add(
      "aten._embedding_bag_per_sample_weights_backward(Tensor grad, Tensor "
      "weight, Tensor indices, Tensor offsets, Tensor offset2bag, int mode, "
      "int padding_idx=-1)",
      [](Tensor grad, Tensor weight, Tensor indices, Tensor offsets, Object,
         int64_t, int64_t padding) {
        Tensor shares =
            rowsOfBags(grad.widen(), indices,
                       bagNumbers(offsets, indices.size(0)), padding);
        return sum(shares * embedding(weight, indices), 1).to(grad.dtype());
      });
}

void addEmbeddings(Table &table) {
  addBags(table);
  addBagGradients(table);
  table.laidOut("aten.embedding_renorm(Tensor self, Tensor indices, float "
                "max_norm, float norm_type)",
                renormalize);
  table.add("aten.embedding(Tensor weight, Tensor indices, SymInt "
            "padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False)",
            embedding);
  table.add("aten.embedding_dense_backward(Tensor grad_output, Tensor indices, "
            "SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq)",
            embeddingBackward);
  table.alias("aten.embedding_backward", "thunder.embedding_backward");
  table.add("aten.one_hot(Tensor self, int num_classes=-1)", oneHot);
}

} // namespace thunderc::importer

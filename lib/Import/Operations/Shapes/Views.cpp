//===- Views.cpp - Views with other sizes or another order ----------------===//

#include "Operations/Along.h"
#include "Values/Imitations.h"
#include "Values/Sizes/Scope.h"

namespace thunderc::importer {

/// Replaces a -1 by the size that gives `count` elements.
static Exprs inferSizes(ArrayRef<Expr> given, const Expr &count) {
  Exprs sizes(given);
  require(llvm::count(sizes, -1) <= 1,
          "only one dimension can be inferred, but the shape is {0}", given);
  auto *open = llvm::find(sizes, -1);
  if (open == sizes.end()) {
    // If no call can meet it, the builder says so.
    demandEqual(product(sizes), count);
    return sizes;
  }
  *open = 1;
  Expr known = product(sizes);
  require(known != 0 || count != 0,
          "cannot reshape a tensor of 0 elements into shape {0}, because the "
          "unspecified size -1 can be any value and is ambiguous",
          given);
  require(demandElements(known) && demandDivides(known, count),
          "shape {0} is invalid for input of size {1}", given, count);
  *open = floorDiv(count, known);
  return sizes;
}

/// If the counts of elements differ in form, the sizes that differ have to be
/// equal. Giving those one form lets the strides show a view.
static Exprs matchedSizes(const Tensor &x, Exprs sizes) {
  auto rest = llvm::filter_to_vector(
      x.shape(), [](const Expr &size) { return size != 1; });
  Expr wanted = 1;
  for (const Expr &size : sizes)
    if (auto *same = llvm::find(rest, size); same != rest.end())
      rest.erase(same);
    else
      wanted *= size;
  if (!llvm::is_contained(sizes, -1) && x.numel() != 0)
    demandEqual(product(rest), wanted);
  return inferSizes(sizes, x.numel());
}

static Tensor view(Tensor x, Exprs sizes) {
  return builder().reshape(x, matchedSizes(x, sizes), ReshapeKind::View);
}

static Tensor reshape(Tensor x, Exprs sizes) {
  return builder().reshape(x, matchedSizes(x, sizes));
}

/// Puts `sizes` in place of the dimensions from `first` to `last`.
static Exprs spliced(const Tensor &x, int64_t first, int64_t last,
                     ArrayRef<Expr> sizes) {
  Exprs result(x.shape().take_front(first));
  llvm::append_range(result, sizes);
  llvm::append_range(result, x.shape().drop_front(last + 1));
  return result;
}

static Exprs collapsed(const Tensor &x, int64_t first, int64_t last) {
  first = wrapDim(first, x.rank());
  last = wrapDim(last, x.rank());
  require(first <= last, "start_dim {0} cannot come after end_dim {1}", first,
          last);
  if (x.rank() == 0)
    return {1};
  return spliced(x, first, last,
                 product(x.shape().slice(first, last - first + 1)));
}

static Tensor unflatten(Tensor x, int64_t dim, Exprs sizes) {
  require(x.rank() > 0, "a 0-d tensor has no dimension to unflatten");
  require(!sizes.empty(), "sizes must be non-empty");
  dim = wrapDim(dim, x.rank());
  sizes = inferSizes(sizes, x.size(dim));
  require(
      demandEqual(product(sizes), x.size(dim)),
      "the sizes {0} don't multiply up to the size of dim {1}, which is {2}",
      sizes, dim, x.size(dim));
  return view(x, spliced(x, dim, dim, sizes));
}

static Tensor expand(Tensor x, Exprs sizes) {
  int64_t added = std::ssize(sizes) - x.rank();
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (int64_t own = static_cast<int64_t>(dim) - added; size == -1) {
      require(own >= 0,
              "the size -1 isn't allowed in a leading, non-existing dimension "
              "{0}",
              dim);
      size = x.size(own);
    }
  return x.expand(sizes);
}

/// The rank of a result cannot depend on the call, so a size that is 1 in only
/// some calls stays, and those calls fail.
static bool isSqueezed(const Expr &size) {
  if (countsAsOne(size))
    return true;
  if (!dependsOnData(size) || provablyLess(1, size))
    return !demandDifferent(size, 1);
  SizeScope::current().check(
      max(size - 1, 1 - size) - 1,
      spelt(size) + " != 1, or its result would have another rank; name the "
                    "dimension to remove, as in nonzero().squeeze(1)");
  return false;
}

static Tensor squeeze(Tensor x, Ints dims) {
  dims = wrapDims(dims, x.rank());
  llvm::erase_if(dims, [&](int64_t dim) { return !isSqueezed(x.size(dim)); });
  return builder().squeeze(x, dims);
}

static Tensor moveDims(Tensor x, Ints from, Ints to) {
  require(from.size() == to.size(),
          "source {0} and destination {1} should contain the same number of "
          "dims",
          from, to);
  from = wrapDims(from, x.rank());
  to = wrapDims(to, x.rank());
  Ints order(x.rank(), -1);
  for (auto [source, destination] : llvm::zip_equal(from, to))
    order[destination] = source;
  for (int64_t dim : dimRange(0, x.rank()))
    if (!llvm::is_contained(from, dim))
      *llvm::find(order, -1) = dim;
  return x.permute(order);
}

static Tensor reverseDims(Tensor x) {
  return x.permute(llvm::to_vector(llvm::reverse(dimRange(0, x.rank()))));
}

static Tensor transposeMatrix(Tensor x) {
  require(x.rank() <= 2,
          "expected a tensor with at most 2 dimensions, but got {0}", x.rank());
  return reverseDims(x);
}

static Tensor transposeMatrices(Tensor x) {
  require(x.rank() != 1, "expected a matrix or a batch of matrices, but got a "
                         "1-d tensor");
  return x.rank() == 0 ? x : x.transpose(-2, -1);
}

static Tensor diagonal(Tensor x, int64_t offset, int64_t rowDim,
                       int64_t columnDim) {
  rowDim = wrapDim(rowDim, x.rank());
  columnDim = wrapDim(columnDim, x.rank());
  require(rowDim != columnDim,
          "diagonal dimensions cannot be identical, but both are {0}", rowDim);
  Expr row = -max(min(offset, 0), -x.size(rowDim));
  Expr column = min(max(offset, 0), x.size(columnDim));
  Ints others = dimRange(0, x.rank());
  llvm::erase_if(
      others, [&](int64_t dim) { return dim == rowDim || dim == columnDim; });
  Exprs sizes = sizesAlong(x, others), indices(x.rank());
  sizes.push_back(min(x.size(rowDim) - row, x.size(columnDim) - column));
  Exprs axes = viewAxes(sizes);
  for (auto [dim, axis] : llvm::zip(others, axes))
    indices[dim] = axis;
  indices[rowDim] = row + axes.back();
  indices[columnDim] = column + axes.back();
  return builder().reindex(x, sizes, indices);
}

static Tensor unfold(Tensor x, int64_t dim, Expr size, Expr step) {
  dim = wrapDim(dim, x.rank());
  require(demandIndexes(size, x.size(dim) + 1),
          "maximum size for tensor at dimension {0} is {1} but size is {2}",
          dim, x.size(dim), size);
  require(demandLess(0, step), "step is {0} but must be > 0", step);
  if (x.rank() == 0)
    return x.expand(size);
  Exprs sizes =
      replaced(x.shape(), dim, floorDiv(x.size(dim) - size, step) + 1);
  sizes.push_back(size);
  Exprs indices = viewAxes(sizes);
  Expr inWindow = indices.pop_back_val();
  indices[dim] = indices[dim] * step + inWindow;
  return builder().reindex(x, sizes, indices);
}

static Tensor asStrided(Tensor x, Exprs sizes, Exprs strides,
                        std::optional<Expr> offset) {
  requireEagersLayout(x);
  return builder().asStrided(x, sizes, strides, offset);
}

/// The start of the storage, which grows if it must, as a contiguous tensor.
static Tensor resize(Tensor x, Exprs sizes, MaybeFormat format) {
  require(format.value_or(MemoryFormat::Contiguous) == MemoryFormat::Contiguous,
          "only the contiguous memory format is supported");
  if (ArrayRef(sizes) == x.shape())
    return x;
  Expr count = full(sizes, 0, x.dtype()).numel(), kept = min(count, x.numel());
  Tensor start = asStrided(x, {kept}, {1}, {});
  return (kept == count ? start
                        : cat({start, full(count - kept, 0, x.dtype())}, 0))
      .reshape(sizes);
}

static void addReshapes(Table &table) {
  table.view("aten.view|aten._unsafe_view(Tensor self, SymInt[] size)", view);
  table.add("aten.view_copy(Tensor self, SymInt[] size)", reshape);
  table.view("aten.reshape(Tensor self, SymInt[] shape)", reshape);
  table.view("aten._reshape_alias(Tensor self, SymInt[] size, SymInt[] stride)",
             [](Tensor x, Exprs sizes, Exprs strides) {
               return asStrided(x, sizes, strides, {});
             });
  table.view("aten.view_as(Tensor self, Tensor other)",
             [](Tensor x, Tensor y) { return view(x, Exprs(y.shape())); });
  table.view("aten.reshape_as(Tensor self, Tensor other)",
             [](Tensor x, Tensor y) { return x.reshape(y.shape()); });
  table.view(
      "aten.flatten.using_ints(Tensor self, int start_dim=0, int end_dim=-1)",
      [](Tensor x, int64_t first, int64_t last) {
        return x.reshape(collapsed(x, first, last));
      });
  table.view("aten.ravel(Tensor self)", [](Tensor x) {
    return flattened(layoutLike(x, x, MemoryFormat::Contiguous, true));
  });
  table.view("aten.unflatten.int(Tensor self, int dim, SymInt[] sizes)",
             unflatten);
  table.view("aten.squeeze(Tensor self)",
             [](Tensor x) { return squeeze(x, dimRange(0, x.rank())); });
  table.view("aten.squeeze.{dim,dims}(Tensor self, int[1] dim)", squeeze);
  table.view("aten.unsqueeze(Tensor self, int dim)",
             [](Tensor x, int64_t dim) { return x.unsqueeze(dim); });

  auto atLeast = [&](StringRef one, StringRef many, auto change) {
    table.view(one, change);
    table.view(many, [=](Object list) { return mapTensors(list, change); });
  };
  auto atLeast2d = [](Tensor x) {
    return x.rank() < 2 ? atLeast1d(x).unsqueeze(0) : x;
  };
  atLeast("aten.atleast_1d(Tensor self)",
          "aten.atleast_1d.Sequence(Tensor[] tensors)",
          [](Tensor x) { return atLeast1d(x); });
  atLeast("aten.atleast_2d(Tensor self)",
          "aten.atleast_2d.Sequence(Tensor[] tensors)", atLeast2d);
  atLeast("aten.atleast_3d(Tensor self)",
          "aten.atleast_3d.Sequence(Tensor[] tensors)",
          [=](Tensor x) { return padRank(atLeast2d(x), 3); });
}

static void addResizes(Table &table) {
#define OPTIONS ", *, MemoryFormat? memory_format=None)"
  table.laidOut("aten.resize(Tensor self, SymInt[] size" OPTIONS,
                [](Tensor x, Exprs sizes, MaybeFormat format) {
                  return resize(builder().clone(x), sizes, format);
                });
  table.view("aten.resize_|prims.resize(Tensor self, SymInt[] size" OPTIONS,
             resize);
  table.view("aten.resize_as_(Tensor self, Tensor the_template" OPTIONS,
             [](Tensor x, Tensor model, MaybeFormat format) {
               return resize(x, Exprs(model.shape()), format);
             });
#undef OPTIONS
}

static void addBroadcasts(Table &table) {
  table.view("aten.expand|aten.broadcast_to(Tensor self, SymInt[] size, *, "
             "bool implicit=False)",
             expand);
  table.view("aten.expand_as(Tensor self, Tensor other)",
             [](Tensor x, Tensor other) { return x.expand(other.shape()); });
  table.view("aten.broadcast_tensors(Tensor[] tensors)", [](Tensors list) {
    Exprs shape = broadcastShape(list);
    return mapTensors(list, [&](Tensor x) { return x.expand(shape); });
  });
}

static void addTransposes(Table &table) {
  table.view("aten.permute(Tensor self, int[] dims)",
             [](Tensor x, Ints dims) { return x.permute(dims); });
  table.view("aten.transpose.int|aten.swapdims|aten.swapaxes(Tensor self, int "
             "dim0, int dim1)",
             [](Tensor x, int64_t a, int64_t b) { return x.transpose(a, b); });
  table.view("aten.movedim.{int,intlist}|aten.moveaxis.{int,intlist}(Tensor "
             "self, int[1] source, int[1] destination)",
             moveDims);
  table.view("aten.t(Tensor self)", transposeMatrix);
  table.view("aten.numpy_T(Tensor self)", reverseDims);
  table.view("aten.mT(Tensor self)", transposeMatrices);
  table.view("aten.mH|aten.adjoint(Tensor self)", [](Tensor x) {
    return call("aten.conj", {transposeMatrices(x)});
  });
  table.view("aten.matrix_H(Tensor self)", [](Tensor x) {
    return call("aten.mH", {x.rank() > 2 ? transposeMatrix(x) : x});
  });
}

/// The prims take no negative dimensions, and infer no sizes.
static void addPrimViews(Table &table) {
  auto collapsedStrictly = [](const Tensor &x, int64_t first, int64_t last) {
    require(first >= 0 && last >= 0,
            "dimensions {0} and {1} are out of range: they cannot be negative",
            first, last);
    return collapsed(x, first, last);
  };
  table.view("prims.collapse_view(Tensor a, int start, int end)",
             [=](Tensor x, int64_t first, int64_t last) {
               return view(x, collapsedStrictly(x, first, last));
             });
  table.add("prims.collapse(Tensor a, int start, int end)",
            [=](Tensor x, int64_t first, int64_t last) {
              return x.reshape(collapsedStrictly(x, first, last));
            });
  table.add("prims.reshape(Tensor a, SymInt[] shape)",
            [](Tensor x, Exprs sizes) { return x.reshape(sizes); });
  table.view("prims.split_dim(Tensor a, int dim, SymInt outer_length)",
             [](Tensor x, int64_t dim, Expr outer) {
               return unflatten(x, dim, {outer, -1});
             });
  table.alias("prims.broadcast_in_dim", "thunder.broadcast_in_dim");
  table.alias("prims.transpose", "thunder.transpose");
  table.view("prims.squeeze(Tensor a, int[] dimensions)",
             [](Tensor x, Ints dims) {
               return builder().squeeze(x, wrapDims(dims, x.rank()));
             });
}

void addViews(Table &table) {
  addReshapes(table);
  addResizes(table);
  addBroadcasts(table);
  addTransposes(table);
  addPrimViews(table);
  // Another tensor, whose sizes can then change without those of x.
  table.view("aten.alias|aten.detach|aten.data|prims.view_of(Tensor self)",
             [](Tensor x) { return x.permute(dimRange(0, x.rank())); });
  table.view("aten.detach_|aten.lift_fresh|aten.lift(Tensor self)",
             [](Tensor x) { return x; });
  table.view("aten.diagonal(Tensor self, int offset=0, int dim1=0, int dim2=1)",
             diagonal);
  table.view("aten.linalg_diagonal(Tensor A, *, int offset=0, int dim1=-2, int "
             "dim2=-1)",
             diagonal);
  table.view("aten.unfold(Tensor self, int dimension, int size, int step)",
             unfold);
  table.view("aten.as_strided|prims.as_strided(Tensor self, SymInt[] size, "
             "SymInt[] stride, SymInt? storage_offset=None)",
             asStrided);
}

} // namespace thunderc::importer

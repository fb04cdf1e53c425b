//===- Slices.cpp - Parts of a tensor, and copies with a part replaced ----===//

#include "Operations/Along.h"
#include "Values/Sizes/Scope.h"
#include "thunderc/Prims/Limits.h"

namespace thunderc::importer {

using MaybeSize = std::optional<Expr>;

static int64_t dimToCut(const Tensor &x, int64_t dim) {
  require(x.rank() > 0, "expected a tensor with at least 1 dimension, but got "
                        "a 0-d one");
  return wrapDim(dim, x.rank());
}

static Tensor slice(Tensor x, int64_t dim, MaybeSize start, MaybeSize end,
                    Expr step = 1) {
  dim = dimToCut(x, dim);
  Expr size = x.size(dim);
  Expr first = max(fromStart(start.value_or(0), size), 0);
  Expr last = min(fromStart(end.value_or(size), size), size);
  // If only some calls start past the end, those have no elements to misplace.
  if (provablyLessEqual(size, first) || provablyLess(INT32_MAX, first))
    first = min(first, size);
  require(demandLess(0, step), "slice step must be positive, but got {0}",
          step);
  // A step past the end selects the same, and a vast one would overflow.
  return x.slice(dim, first, first + max(max(last, 0) - first, 0),
                 min(step, max(size, INT32_MAX)));
}

/// A part whose start is known only at run time.
static Tensor movingWindow(const Tensor &x, int64_t dim, const Tensor &start,
                           const Expr &length) {
  Tensor first = where(start < 0, start + x.size(dim), start);
  builder().check(
      (first >= 0) & (first <= x.size(dim) - length), FailureKind::Index,
      "index {} is out of range for a dimension of size " + spelt(x.size(dim)),
      start);
  if (SizeScope::current().windowsAreViews) {
    Tensor number = start.isNumber() ? start : start.item();
    Expr given = fromStart(Object(number).as<Expr>(), x.size(dim));
    Expr offset = max(min(given, x.size(dim) - length), 0);
    return x.slice(dim, offset, offset + length);
  }
  return imitatedView(selectAlong(x, dim, positions(length, 0) + first), x);
}

/// Whether a position is a constant, or an expression of the arguments' sizes.
static bool isSize(const Tensor &position) {
  return position.isNumber() && (position.constant() || isOfSizes(position));
}

static Tensor select(Tensor x, int64_t dim, Tensor index) {
  dim = dimToCut(x, dim);
  if (!isSize(index))
    return movingWindow(x, dim, index, 1).squeeze(dim);
  Expr given = Object(index).as<Expr>();
  Expr wrapped = fromStart(given, x.size(dim));
  require(demandIndexes(wrapped, x.size(dim)),
          "index {0} out of range for tensor of size {1} at dimension {2}",
          given, x.shape(), dim);
  return x.select(dim, wrapped);
}

static Tensor narrow(Tensor x, int64_t dim, Tensor start, Expr length) {
  dim = dimToCut(x, dim);
  Expr size = x.size(dim);
  require(demandAtMost(0, length), "length must be non-negative, not {0}",
          length);
  require(start.rank() == 0 && start.is(Integers),
          "start must be a 0-d integer, but it is {0}", start.describe());
  if (!isSize(start))
    return movingWindow(x, dim, start.isNumber() ? start : start.to(DType::I64),
                        length);
  Expr given = Object(start).as<Expr>();
  Expr first = fromStart(given, size);
  require(demandAtMost(0, first) && demandAtMost(first, size - length),
          "start ({0}) and length ({1}) are out of range for a dimension of "
          "size {2}",
          given, length, size);
  return x.slice(dim, first, first + length);
}

static Tensors splitWithSizes(Tensor x, Exprs sizes, int64_t dim) {
  dim = dimToCut(x, dim);
  auto isLength = [&](const Expr &size) { return demandAtMost(0, size); };
  require(llvm::all_of(sizes, isLength),
          "split_sizes must have only non-negative entries, but got {0}",
          sizes);
  Tensors pieces;
  Expr start = 0;
  for (const Expr &size : sizes) {
    if (provablyLess(x.size(dim) - start, size))
      break;
    pieces.push_back(x.slice(dim, start, start + size));
    start += size;
  }
  require(pieces.size() == sizes.size() && demandEqual(start, x.size(dim)),
          "split_sizes must sum exactly to {0} (the size at dimension {1}), "
          "but got {2}",
          x.size(dim), dim, sizes);
  return pieces;
}

/// Piece k ends where piece k + 1 starts.
static Tensors cut(const Tensor &x, int64_t dim, const Expr &pieces,
                   function_ref<Expr(int64_t)> startOf) {
  require(pieces.isConstant(),
          "the number of pieces, {0}, is known only at run time; make that "
          "size a constant, as with --dim, or keep the tensor whole and loop "
          "over it with scan",
          pieces);
  int64_t count = pieces.constantTerm();
  // Each piece is an op, so a short trace could otherwise ask for billions.
  require(count <= limits::items,
          "cannot cut a tensor into {0} pieces, only {1}", pieces,
          limits::items);
  return llvm::map_to_vector<2>(dimRange(0, count), [&](int64_t k) {
    return slice(x, dim, startOf(k), startOf(k + 1));
  });
}

static Tensors split(Tensor x, Expr size, int64_t dim) {
  Expr total = x.size(dimToCut(x, dim));
  require(
      (size == 0 && total == 0) || demandLess(0, size),
      "split_size must be positive for a dimension of size {0}, but got {1}",
      total, size);
  size = total.isConstant() ? min(size, total) : size;
  Expr count = total == 0 ? 1 : ceilDiv(total, size);
  // How many there are in a typical call, there have to be in all.
  if (!count.isConstant() && !size.isConstant())
    if (int64_t typical = ceilDiv(total.hint(), size.hint()).hint();
        demandLess(size * (typical - 1), total) &&
        demandAtMost(total, size * typical))
      count = typical;
  return cut(x, dim, count, [&](int64_t k) { return size * k; });
}

static Tensors splitEvenly(Tensor x, Expr count, int64_t dim) {
  Expr total = x.size(dimToCut(x, dim));
  require(provablyLess(0, count),
          "the number of pieces must be greater than 0, but got {0}", count);
  return cut(x, dim, count, [&](int64_t k) {
    return floorDiv(total, count) * k + min(k, mod(total, count));
  });
}

static Tensors splitAt(Tensor x, Exprs bounds, int64_t dim) {
  bounds.insert(bounds.begin(), 0);
  bounds.push_back(x.size(dimToCut(x, dim)));
  return cut(x, dim, std::ssize(bounds) - 1,
             [&](int64_t k) { return bounds[k]; });
}

static Tensors chunk(Tensor x, int64_t count, int64_t dim) {
  Expr total = x.size(dim);
  if (total == 0 || count <= 0)
    return splitEvenly(x, count, dim);
  if (total.isConstant())
    return split(x, ceilDiv(total, min(count, total)), dim);
  // Eager gives fewer pieces if the last would be empty, unless all would be.
  Expr size = ceilDiv(total, count);
  demandLess(size * (count - 1), max(total, 1));
  return cut(x, dim, count, [&](int64_t k) { return size * k; });
}

static Object unbind(Tensor x, int64_t dim) {
  return mapTensors(
      cut(x, dim, x.size(dimToCut(x, dim)), [](int64_t k) { return Expr(k); }),
      [&](Tensor piece) { return piece.squeeze(dim); });
}

/// NumPy's vsplit, hsplit and dsplit, whose dimensions are 0, 1 and 2.
static Tensors splitNamedDim(const Tensor &x, const Object &where,
                             int64_t dim) {
  int64_t least = dim == 1 ? 1 : std::max<int64_t>(dim + 1, 2);
  require(x.rank() >= least,
          "expected a tensor with at least {0} dimensions, but got {1}", least,
          x.rank());
  dim = std::min(dim, x.rank() - 1);
  if (where.sequence())
    return splitAt(x, where.as<Exprs>(), dim);
  auto count = where.as<Expr>();
  Tensors pieces = splitEvenly(x, count, dim);
  require(demandDivides(count, x.size(dim)),
          "the size {0} of dimension {1} is not divisible by {2}", x.size(dim),
          dim, count);
  return pieces;
}

/// A copy of `x`, gaps and all, in which the view `partOf` holds `source`.
static Tensor withPart(const Tensor &x, const Tensor &source,
                       function_ref<Object(Tensor)> partOf) {
  Tensor copy = builder().layout(x, LayoutRule::Keep, x.value());
  auto part = partOf(copy).as<Tensor>();
  require(demandEqual(part.shape(), source.shape()),
          "expected src to have the size of the slice, {0}, but got {1}",
          part.shape(), source.shape());
  write(part, source);
  return copy;
}

static void addSplits(Table &table) {
  table.view("aten.split.Tensor|aten.unsafe_split.Tensor(Tensor self, SymInt "
             "split_size, int dim=0)",
             split);
  table.view("aten.split_with_sizes|aten.unsafe_split_with_sizes|aten.split."
             "{sizes,default}(Tensor self, SymInt[] split_sizes, int dim=0)",
             splitWithSizes);
  table.view("aten.chunk|aten.unsafe_chunk(Tensor self, int chunks, int dim=0)",
             chunk);
  table.view("aten.tensor_split.sections(Tensor self, SymInt sections, int "
             "dim=0)",
             splitEvenly);
  table.view("aten.tensor_split.indices(Tensor self, SymInt[] indices, int "
             "dim=0)",
             splitAt);
  table.view("aten.unbind.int(Tensor self, int dim=0)", unbind);
  auto named = [&](StringRef schema, int64_t dim) {
    table.view(schema, [=](Tensor x, Object where) {
      return splitNamedDim(x, where, dim);
    });
  };
  named("aten.vsplit.{int,array}(Tensor self, Any sections)", 0);
  named("aten.hsplit.{int,array}(Tensor self, Any sections)", 1);
  named("aten.dsplit.{int,array}(Tensor self, Any sections)", 2);
}

static void addReplacements(Table &table) {
  auto add = [&](StringRef schema, const char *view) {
    table.laidOut(schema,
                  [=](Tensor x, Tensor source, Object a, Object b, Object c) {
                    return withPart(x, source, [&](Tensor copy) {
                      return call(view, {copy, a, b, c});
                    });
                  });
  };
  add("aten.diagonal_scatter(Tensor self, Tensor src, int offset=0, int "
      "dim1=0, int dim2=1)",
      "aten.diagonal");
  add("aten.as_strided_scatter|prims.as_strided_scatter(Tensor self, Tensor "
      "src, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None)",
      "aten.as_strided");
  table.laidOut(
      "aten.slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? "
      "start=None, SymInt? end=None, SymInt step=1)",
      [](Tensor x, Tensor source, int64_t dim, MaybeSize start, MaybeSize end,
         Expr step) {
        return withPart(x, source, [&](Tensor copy) {
          return slice(copy, dim, start, end, step);
        });
      });
  table.laidOut(
      "aten.select_scatter(Tensor self, Tensor src, int dim, SymInt index)",
      [](Tensor x, Tensor source, int64_t dim, Tensor index) {
        return withPart(x, source,
                        [&](Tensor copy) { return select(copy, dim, index); });
      });
}

/// The gradient of a view is zeros, with that part replaced.
static void addGradients(Table &table) {
  auto add = [&](StringRef schema, const char *scatter) {
    table.add(schema,
              [=](Tensor grad, Exprs sizes, SmallVector<Object, 4> arguments) {
                Tensor zeros = contiguousCopy(full(sizes, 0, grad.dtype()));
                arguments.insert(arguments.begin(), {zeros, grad});
                return call(scatter, arguments);
              });
  };
#define OPERANDS "(Tensor grad_output, SymInt[] input_sizes, *SymInt[] place)"
  add("aten.slice_backward" OPERANDS, "aten.slice_scatter");
  add("aten.select_backward" OPERANDS, "aten.select_scatter");
  add("aten.diagonal_backward" OPERANDS, "aten.diagonal_scatter");
#undef OPERANDS
}

void addSlices(Table &table) {
  table.view("aten.slice.Tensor(Tensor self, int dim=0, SymInt? start=None, "
             "SymInt? end=None, SymInt step=1)",
             slice);
  table.view("aten.select.int(Tensor self, int dim, SymInt index)", select);
  table.view("aten.narrow.{default,Tensor}(Tensor self, int dim, Tensor start, "
             "SymInt length)",
             narrow);
  addSplits(table);
  addReplacements(table);
  addGradients(table);
}

} // namespace thunderc::importer

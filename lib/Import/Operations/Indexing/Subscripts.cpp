//===- Subscripts.cpp - Python's x[key] on tensors ------------------------===//

#include "Table/Table.h"

namespace thunderc::importer {
namespace {

/// A view made by the key's ints, slices and Nones, and what is left of the
/// key: for each of its leading dimensions, an index tensor or None.
struct Subscripted {
  Tensor view;
  SmallVector<Object, 2> indices;
};

bool isEllipsis(const Object &item) {
  return item.getIf<Symbol>() && item.getIf<Symbol>()->name == "...";
}

SmallVector<Object, 2> itemsOf(const Object &key) {
  auto isNumber = [](const Object &item) {
    return item.getIf<Tensor>() && item.getIf<Tensor>()->isNumber();
  };
  const auto *collection = key.getIf<Collection>();
  // x[[0, 1]] picks two rows, where x[(0, 1)] picks one element.
  bool isOneItem = !collection || (collection->kind == Tree::Kind::List &&
                                   llvm::all_of(collection->items, isNumber));
  auto items = isOneItem ? SmallVector<Object, 2>{key}
                         : key.as<SmallVector<Object, 2>>();
  for (Object &item : items)
    if (std::optional<ArrayRef<Object>> list = item.sequence())
      item = list->empty() ? full(Expr(0), 0, DType::I64)
                           : call("torch.tensor", item);
  return items;
}

int64_t dimsTakenBy(const Object &item) {
  if (const auto *index = item.getIf<Tensor>())
    return index->is(Bools) ? index->rank() : 1;
  return item.isNone() || isEllipsis(item) ? 0 : 1;
}

Subscripted subscript(const Tensor &x, const Object &key) {
  SmallVector<Object, 2> items = itemsOf(key);
  int64_t untouched = x.rank();
  for (const Object &item : items)
    untouched -= dimsTakenBy(item);
  require(untouched >= 0, "too many indices for a tensor of {0} dimensions",
          x.rank());

  Subscripted result{.view = x};
  int64_t dim = 0, indexedDims = 0;
  for (const Object &item : items) {
    if (item.isNone()) {
      result.view = result.view.unsqueeze(dim++);
    } else if (isEllipsis(item)) {
      dim += std::exchange(untouched, 0);
    } else if (const auto *slice = item.getIf<Slice>()) {
      result.view = call("aten.slice", {result.view, dim++, slice->start,
                                        slice->stop, slice->step.value_or(1)})
                        .as<Tensor>();
    } else if (auto index = item.as<Tensor>(); index.rank() == 0) {
      require(index.is(Integers), "{0} is not supported as an index",
              index.describe());
      result.view =
          call("aten.select", {result.view, dim, index.item()}).as<Tensor>();
    } else {
      result.indices.append(dim - indexedDims, Object());
      result.indices.push_back(index);
      indexedDims = dim += dimsTakenBy(item);
    }
  }
  return result;
}

Object getItem(Tensor x, const Object &key) {
  auto [view, indices] = subscript(x, key);
  return indices.empty() ? view : call("aten.index", {view, indices});
}

Tensor withItem(Tensor x, const Object &key, Tensor value) {
  Tensor copy = builder().clone(x);
  auto [view, indices] = subscript(copy, key);
  value = checkedCast(value, x.dtype());
  while (value.rank() > 0 && value.size(0) == 1)
    value = value.squeeze(0);
  if (indices.empty())
    write(view, value);
  else
    call("aten.index_put_", {view, indices, value});
  return copy;
}

} // namespace

void addSubscripts(Table &table) {
  table.view("torch.getitem(Tensor a, Any key)", getItem);
  table.laidOut("torch.setitem|thunder.copy_with_setitem(Tensor a, Any key, "
                "Tensor value)",
                withItem);
}

} // namespace thunderc::importer

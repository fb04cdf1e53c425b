//===- Thunder.cpp - Thunder's prims, other than the elementwise ones -----===//

#include "Interpreter/Interpreter.h"
#include "Table/Table.h"
#include "Values/Sizes/Sizes.h"

namespace thunderc::importer {

static Tensor strideOrder(Tensor x, Ints order) {
  require(std::ssize(order) == x.rank(),
          "expected an order for each of {0} dimensions, but got {1}", x.rank(),
          order);
  Ints dims = dimRange(0, x.rank());
  llvm::sort(dims, [&](int64_t a, int64_t b) { return order[a] > order[b]; });
  if (llvm::is_sorted(dims))
    return layoutLike(x, x, MemoryFormat::Contiguous, /*orSame=*/true);
  return builder().layout(x, LayoutRule::Order, {},
                          Exprs(dims.begin(), dims.end()), /*orSame=*/true);
}

static Tensor pad(Tensor x, Tensor value, SmallVector<Exprs, 4> config) {
  Exprs low, high, interior;
  for (const Exprs &entry : config) {
    require(entry.size() == 3, "expected (low, high, interior), but got {0}",
            entry);
    low.push_back(entry[0]);
    high.push_back(entry[1]);
    interior.push_back(entry[2]);
  }
  return suggestedLayout(
      builder().pad(x, value.to(x.dtype()), low, high, interior), x);
}

static void flatten(const Object &nested, ArrayRef<Expr> shape, Tensors &flat) {
  if (shape.empty()) {
    flat.push_back(nested.as<Tensor>().item());
    return;
  }
  auto items = nested.as<SmallVector<Object, 2>>();
  require(shape.front() == std::ssize(items),
          "expected a sequence of length {0}, but got one of length {1}",
          shape.front(), items.size());
  for (const Object &item : items)
    flatten(item, shape.drop_front(), flat);
}

template <typename T>
static Tensor constantOf(ArrayRef<Expr> shape, ArrayRef<Tensor> numbers,
                         DType dtype) {
  return builder().constant(shape, dtype,
                            llvm::map_to_vector(numbers, [](const Tensor &x) {
                              return Object(x).as<T>();
                            }));
}

static Tensor fromSequence(const Object &data, std::optional<DType> given) {
  Exprs shape;
  for (auto items = data.sequence(); items;
       items = items->empty() ? std::nullopt : items->front().sequence())
    shape.push_back(std::ssize(*items));
  Tensors flat;
  flatten(data, shape, flat);
  if (flat.empty())
    return full(shape, 0, given.value_or(defaultDType()));
  DType natural = commonType(flat), dtype = given.value_or(natural);
  if (!is(natural, Complexes) && llvm::all_of(flat, [](const Tensor &x) {
        return x.constant().has_value();
      }))
    return is(natural, Bits) ? constantOf<int64_t>(shape, flat, dtype)
                             : constantOf<double>(shape, flat, dtype);
  for (Tensor &x : flat)
    x = x.to(dtype).unsqueeze(0);
  return cat(flat, 0).reshape(shape);
}

static Tensor convert(Tensor x, const Object &type) {
  if (const auto *python = type.getIf<Symbol>(); python && x.isNumber())
    return python->name == "bool" ? x != 0
                                  : call(python->name, {x}).as<Tensor>();
  return layoutLike(x.to(type.as<DType>()), x);
}

static Tensor broadcastInDim(Tensor x, Exprs shape, Ints dims) {
  Exprs sizes(x.shape());
  for (auto [size, dim] : llvm::zip(sizes, dims))
    if (countsAsOne(size))
      size = 1;
    else if (size_t(dim) < shape.size() && demandEqual(size, shape[dim]))
      size = shape[dim];
  return builder().broadcastInDim(withSizes(x, sizes), shape, dims);
}

static void addThunderViews(Table &table) {
  table.view("thunder.broadcast_in_dim(Tensor a, SymInt[] shape, int[] "
             "broadcast_dimensions)",
             broadcastInDim);
  table.view("thunder.reshape(Tensor a, SymInt[] shape)",
             [](Tensor x, Exprs shape) { return x.reshape(shape); });
  table.view("thunder.transpose(Tensor a, int[] permutation)",
             [](Tensor x, Ints dims) { return x.permute(dims); });
  table.view("thunder.squeeze(Tensor a, int[] dims)", [](Tensor x, Ints dims) {
    Exprs sizes(x.shape());
    for (int64_t dim : wrapDims(dims, x.rank()))
      if (demandEqual(sizes[dim], 1))
        sizes[dim] = 1;
    return builder().squeeze(withSizes(x, sizes), wrapDims(dims, x.rank()));
  });
  table.view(
      "thunder.slice_prim(Tensor a, SymInt[] start_indices, SymInt[] "
      "end_indices, SymInt[]? strides=None)",
      [](Tensor x, Exprs starts, Exprs ends, std::optional<Exprs> steps) {
        return builder().slice(x, starts, ends,
                               steps.value_or(Exprs(x.rank(), 1)));
      });
  table.view("thunder.shallow_copy(Tensor a)", [](Tensor x) { return x; });

  table.view("thunder.stride_order(Tensor a, int[] order)", strideOrder);
  table.alias("thunder.unfold", "aten.unfold");
  table.alias("thunder.bitcast", "prims.view_of_dtype");
  table.laidOut("thunder.shape(Tensor a)", [](Tensor x) { return x.shape(); });
}

static void addFactoriesAndCopies(Table &table) {
  table.add("thunder.full(SymInt[] shape, Scalar fill_value, *, Device "
            "device=None, ScalarType dtype)",
            [](Exprs shape, Tensor value, Object, DType dtype) {
              return checkedCast(value, dtype).expand(shape);
            });
  table.add(
      "thunder.empty(SymInt[] shape, *, Device device=None, ScalarType dtype)",
      [](Exprs shape, Object, DType dtype) { return full(shape, 0, dtype); });
  table.add("thunder.iota(SymInt length, *, Scalar start, Scalar step, Device "
            "device=None, ScalarType dtype)",
            [](Expr length, Tensor start, Tensor step, Object, DType dtype) {
              Tensor count = positions(length, 0);
              if (start.is(Inexact) || step.is(Inexact))
                count = count.to(DType::F64);
              return (count * step + start).to(dtype);
            });
  table.add(
      "thunder.tensor_from_sequence|torch.tensor(Any data, *, ScalarType? "
      "dtype=None, Device device=None, bool pin_memory=False)",
      fromSequence);
  table.laidOut("thunder.convert_element_type(Tensor a, Any dtype)", convert);

  table.laidOut("thunder.flip(Tensor a, int[] dims)", [](Tensor x, Ints dims) {
    return builder().flip(x, wrapDims(dims, x.rank()));
  });
  table.laidOut("thunder.cat(Tensor[] tensors, int dim)",
                [](Tensors pieces, int64_t dim) { return cat(pieces, dim); });
  table.laidOut(
      "thunder.pad(Tensor a, Tensor padding_value, Any padding_config)", pad);
  table.view(
      "thunder.copy_(Tensor copy_from, Tensor copy_to, *, bool "
      "grad_enabled=False)",
      [](Tensor source, Tensor target) { return write(target, source); });
}

static void addThunderReductions(Table &table) {
  auto add = [&](StringRef schema, Combiner combiner) {
    table.add(schema,
              [=](Tensor x, Ints dims) { return reduce(combiner, x, dims); });
  };
  add("thunder.sum(Tensor a, int[] dims)", Combiner::Sum);
  add("thunder.prod(Tensor a, int[] dims)", Combiner::Prod);
  add("thunder.amax(Tensor a, int[] dims)", Combiner::Max);
  add("thunder.amin(Tensor a, int[] dims)", Combiner::Min);
  auto spread = [&](StringRef schema, const char *aten) {
    table.laidOut(schema, [=](Tensor x, Ints dims, double correction) {
      // To Thunder no dimensions are none, and to ATen all.
      bool isEach = dims.empty();
      return call(aten, {isEach ? x.unsqueeze(0) : x, isEach ? Ints{0} : dims},
                  {{"correction", correction}});
    });
  };
#define OPERANDS "(Tensor a, int[] dims, *, float correction)"
  spread("thunder.var" OPERANDS, "aten.var.correction");
  spread("thunder.std" OPERANDS, "aten.std.correction");
  spread("thunder.var_mean" OPERANDS, "aten.var_mean.correction");
#undef OPERANDS
}

/// These are ATen's operators, though some order their parameters differently.
static void addAten(Table &table) {
  auto index = [](const Tensor &x) {
    return x.is(Integers) ? x.to(DType::I64) : x;
  };
  auto gather = [&](StringRef schema, const char *aten) {
    table.laidOut(schema, [=](Tensor x, Tensor indices, int64_t dim) {
      return call(aten, {x}, {{"index", index(indices)}, {"dim", dim}});
    });
  };
  gather("thunder.take(Tensor a, Tensor index, int dim)", "aten.index_select");
  gather("thunder.gather(Tensor a, Tensor index, int dim)", "aten.gather");
  table.laidOut("thunder.take_along_axis(Tensor a, Tensor index, int dim)",
                [=](Tensor x, Tensor indices, int64_t dim) {
                  return call("aten.take_along_dim", {x, index(indices), dim});
                });
  auto scatter = [&](StringRef schema, const char *aten) {
    table.laidOut(schema,
                  [=](Tensor x, Tensor indices, Tensor source, int64_t dim) {
                    return call(aten, {x, dim, index(indices), source});
                  });
  };
#define OPERANDS "(Tensor a, Tensor index, Tensor value, int dim)"
  scatter("thunder.scatter" OPERANDS, "aten.scatter");
  scatter("thunder.scatter_add" OPERANDS, "aten.scatter_add");
  scatter("thunder.index_add" OPERANDS, "aten.index_add");
  scatter("thunder.index_copy" OPERANDS, "aten.index_copy");
#undef OPERANDS
  table.laidOut("thunder.sort|torch.sort(Tensor a, int dim=-1, bool "
                "descending=False, bool stable=False)",
                [](Tensor x, int64_t dim, bool descending) {
                  return call("aten.sort", {x, dim, descending});
                });
  table.laidOut("torch.argsort(Tensor a, int dim=-1, bool descending=False, "
                "bool stable=False)",
                [](Tensor x, int64_t dim, bool descending) {
                  return call("aten.argsort", {x, dim, descending});
                });
  table.laidOut(
      "thunder.embedding|torch.embedding(Tensor a, Tensor weight, "
      "int? padding_idx=None, float? max_norm=None, float norm_type=2, "
      "bool scale_grad_by_freq=False, bool sparse=False)",
      [](Tensor indices, Tensor weight, Object, Object maxNorm) {
        require(maxNorm.isNone(), "max_norm is not supported");
        return call("aten.embedding", {weight, indices});
      });
  table.laidOut("thunder.embedding_backward|torch.embedding_backward(Tensor "
                "grad, Tensor indices, SymInt num_weights, int? padding_idx, "
                "bool scale_grad_by_freq, bool sparse)",
                [](Tensor grad, Tensor indices, Expr rows,
                   std::optional<int64_t> padding, bool scale, bool sparse) {
                  require(!sparse, "sparse gradients are not supported");
                  return call(
                      "aten.embedding_dense_backward",
                      {grad, indices, rows, padding.value_or(-1), scale});
                });
  table.alias("thunder._grouped_mm", "aten._grouped_mm");
  table.alias("thunder.argmax", "aten.argmax");
  table.alias("thunder.argmin", "aten.argmin");
  table.alias("thunder.topk", "aten.topk");
  table.alias("thunder.index_put", "aten.index_put");
  table.alias("thunder.matmul", "aten.matmul");
  table.alias("thunder.linear", "aten.linear");
  table.alias("thunder.convolution", "aten.convolution");
  table.alias("thunder.lerp", "aten.lerp");
}

void addThunder(Table &table) {
  addThunderViews(table);
  addFactoriesAndCopies(table);
  addThunderReductions(table);
  addAten(table);
}

} // namespace thunderc::importer

//===- Contraction.cpp - Sums of products, and einsum ---------------------===//

#include "Operations/Layers/Contraction.h"

#include "llvm/ADT/StringExtras.h"

#include "thunderc/Prims/Hints.h"
#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

static std::string filter(StringRef labels, function_ref<bool(char)> keep) {
  std::string result;
  for (char label : labels)
    if (keep(label) && !llvm::is_contained(result, label))
      result += label;
  return result;
}

/// Views x with a dimension for each label of `order`. It has size 1 if x lacks
/// the label, and is a diagonal if x repeats it. Others must have size 1.
static Tensor align(const Labeled &x, StringRef order) {
  Exprs shape;
  for (char label : order) {
    size_t dim = x.labels.find(label);
    shape.push_back(dim == std::string::npos ? 1 : x.tensor.shape()[dim]);
  }
  Exprs axes = axesOf(shape), indices;
  for (auto [label, size] : llvm::zip_equal(x.labels, x.tensor.shape())) {
    size_t dim = order.find(label);
    require(dim == StringRef::npos || demandEqual(size, shape[dim]),
            "subscript {0} is repeated for an operand of shape {1}, but the "
            "sizes don't match",
            label, x.tensor.shape());
    indices.push_back(dim == StringRef::npos ? 0 : axes[dim]);
  }
  return builder().reindex(x.tensor, shape, indices);
}

Tensor contract(const Labeled &a, const Labeled &b, const std::string &result,
                DotKind kind) {
  requireSameDType(a.tensor, {b.tensor});
  std::string order =
      filter(result + a.labels + b.labels, [](char) { return true; });
  Tensor lhs = align({a.tensor.widen(), a.labels}, order);
  Tensor rhs = align({b.tensor.widen(), b.labels}, order);
  Exprs shape = broadcastShape({lhs, rhs});
  mlir::Value sums =
      builder().dot(lhs.expand(shape), rhs.expand(shape),
                    dimRange(std::ssize(result), std::ssize(order)), kind);
  if (auto dot = sums.getDefiningOp<prims::DotOp>();
      dot && a.tensor.dtype() == DType::BF16)
    dot->setAttr(prims::ofBf16AttrName, builder().getUnitAttr());
  return sums;
}

/// Labels that are not letters, for `count` dimensions that align at the right.
static std::string anonymous(int64_t count) {
  require(count <= 'A', "{0} dimensions are too many", count);
  std::string labels;
  while (count-- > 0)
    labels += static_cast<char>(count);
  return labels;
}

Tensor wideMatmul(const Tensor &a, const Tensor &b) {
  require(a.rank() > 0 && b.rank() > 0,
          "both operands need to be at least 1-d, but they are {0}-d and {1}-d",
          a.rank(), b.rank());
  require(demandEqual(a.size(-1), b.size(b.rank() == 1 ? 0 : -2)),
          "shapes {0} and {1} cannot be multiplied", a.shape(), b.shape());
  std::string rows = a.rank() > 1 ? "m" : "", columns = b.rank() > 1 ? "n" : "";
  return contract({a, anonymous(a.rank() - 2) + rows + "k"},
                  {b, anonymous(b.rank() - 2) + "k" + columns},
                  anonymous(std::max(a.rank(), b.rank()) - 2) + rows + columns);
}

//===----------------------------------------------------------------------===//
// einsum
//===----------------------------------------------------------------------===//

/// The labels of one term of an equation, with `hidden` ones for its ellipsis.
static std::string parseTerm(StringRef term,
                             function_ref<int64_t(int64_t letters)> hidden) {
  auto [before, after] = term.split("...");
  std::string letters = (before + after).str();
  require(llvm::all_of(letters, llvm::isAlpha),
          "subscripts must be in [a-zA-Z], with at most one ellipsis, but got "
          "'{0}'",
          term);
  if (!term.contains("..."))
    return letters;
  return before.str() + anonymous(hidden(std::ssize(letters))) + after.str();
}

static std::string parseResult(StringRef equation, const std::string &all) {
  std::string hidden = filter(all, [](char c) { return !llvm::isAlpha(c); });
  if (!equation.contains("->")) {
    std::string once = filter(all, [&](char label) {
      return llvm::isAlpha(label) && llvm::count(all, label) == 1;
    });
    llvm::sort(once);
    return anonymous(std::ssize(hidden)) + once;
  }
  std::string result = parseTerm(equation.split("->").second,
                                 [&](int64_t) { return std::ssize(hidden); });
  for (char label : result)
    require(llvm::count(result, label) == 1 && llvm::is_contained(all, label),
            "output subscript {0} must appear once in the output, and in some "
            "operand",
            label);
  return result;
}

/// Multiplies two operands that have the labels `order`, and sums over those in
/// `summed`, whose sizes become 1.
static Tensor multiplyPair(Tensor a, Tensor b, const std::string &order,
                           const std::string &summed) {
  auto varies = [&](const Tensor &x, char label) {
    return x.shape()[order.find(label)] != 1;
  };
  // What only one operand has is summed before the product.
  for (auto [x, other] : {std::pair(&a, &b), std::pair(&b, &a)})
    for (char label : summed)
      if (varies(*x, label) && !varies(*other, label))
        *x = call("aten.sum", {*x, Ints{int64_t(order.find(label))}, true})
                 .as<Tensor>();
  if (llvm::none_of(summed, [&](char label) { return varies(a, label); }))
    return call("aten.mul", {a, b}).as<Tensor>();

  // Eager's result is a view of a batch of matrices.
  auto kept = [&](bool inA, bool inB) {
    return filter(order, [&](char label) {
      return !llvm::is_contained(summed, label) && varies(a, label) == inA &&
             varies(b, label) == inB;
    });
  };
  std::string rows = kept(true, false), columns = kept(false, true);
  if (!rows.empty() && !columns.empty() &&
      order.find(columns.back()) < order.find(rows.front()))
    std::swap(rows, columns);
  std::string labels = kept(true, true) + rows + columns;
  Tensor product = contract({a, order}, {b, order}, labels);
  return align({contiguousCopy(product.to(a.dtype())), labels}, order);
}

static Tensor einsum(StringRef text, Tensors operands,
                     std::optional<Ints> path) {
  std::string equation = text.str(), all;
  llvm::erase(equation, ' ');
  SmallVector<StringRef> terms;
  StringRef(equation).split("->").first.split(terms, ',');
  require(terms.size() == operands.size(),
          "the equation has {0} operands, but {1} were given", terms.size(),
          operands.size());
  SmallVector<Labeled, 2> labeled;
  for (auto [term, x] : llvm::zip_equal(terms, operands)) {
    std::string labels =
        parseTerm(term, [&](int64_t letters) { return x.rank() - letters; });
    require(std::ssize(labels) == x.rank(),
            "the subscripts '{0}' do not match an operand of shape {1}", term,
            x.shape());
    labeled.push_back({x, labels});
    all += labels;
  }
  std::string result = parseResult(equation, all);
  std::string order = filter(result + all, [](char) { return true; });
  operands = llvm::map_to_vector<2>(
      labeled, [&](const Labeled &x) { return align(x, order); });
  broadcastShape(operands);

  Ints reduced = dimRange(std::ssize(result), std::ssize(order));
  if (operands.size() == 1 && !reduced.empty())
    return call("aten.sum", {operands[0], reduced}).as<Tensor>();
  require(!path || path->size() == 2 * (operands.size() - 1),
          "expected a path of two positions for each product");
  for (size_t step = 0; operands.size() > 1; step += 2) {
    int64_t i = path ? std::min((*path)[step], (*path)[step + 1]) : 0;
    int64_t j = path ? std::max((*path)[step], (*path)[step + 1]) : 1;
    require(i >= 0 && i < j && j < std::ssize(operands),
            "the path cannot take operands {0} and {1} of {2}", i, j,
            operands.size());
    Tensor a = operands[i], b = operands[j];
    operands.erase(operands.begin() + j);
    operands.erase(operands.begin() + i);
    std::string summed = filter(order.substr(result.size()), [&](char label) {
      return llvm::all_of(operands, [&](const Tensor &later) {
        return later.shape()[order.find(label)] == 1;
      });
    });
    operands.insert(path ? operands.end() : operands.begin(),
                    multiplyPair(a, b, order, summed));
  }
  return align({operands[0], order}, result);
}

static Tensor tensordot(Tensor a, Tensor b, Ints dimsOfA, Ints dimsOfB) {
  require(dimsOfA.size() == dimsOfB.size(),
          "the lists of dimensions {0} and {1} differ in length", dimsOfA,
          dimsOfB);
  std::string all = anonymous(a.rank() + b.rank()), result = all;
  std::string left = all.substr(0, a.rank()), right = all.substr(a.rank());
  for (auto [i, j] :
       llvm::zip(wrapDims(dimsOfA, a.rank()), wrapDims(dimsOfB, b.rank()))) {
    llvm::erase(result, left[i]);
    llvm::erase(result, right[j]);
    right[j] = left[i];
  }
  return contract({a, left}, {b, right}, result).to(a.dtype());
}

void addContraction(Table &table) {
  table.laidOut("aten.einsum(str equation, Tensor[] tensors, *, int[]? "
                "path=None)",
                einsum);
  table.add("aten.tensordot(Tensor self, Tensor other, int[] dims_self, int[] "
            "dims_other)",
            tensordot);
  table.laidOut(
      "aten.inner(Tensor self, Tensor other)", [](Tensor a, Tensor b) {
        requireSameDType(a, {b});
        if (a.rank() == 0 || b.rank() == 0)
          return call("aten.mul", {a, b}).as<Tensor>();
        require(demandEqual(a.size(-1), b.size(-1)),
                "the last dimensions of shapes {0} and {1} must match",
                a.shape(), b.shape());
        return contiguousCopy(tensordot(a, b, {-1}, {-1}));
      });
}

} // namespace thunderc::importer

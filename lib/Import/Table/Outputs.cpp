//===- Outputs.cpp - Writing results to existing tensors ------------------===//

#include "Table/Outputs.h"

#include "Values/Boundary.h"
#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

/// The `out=` overloads whose names do not have the word "out".
constexpr StringRef otherOverloads =
    "L U X a dim_max dim_min dim_values eigenvalues eigvals grad_input inverse "
    "output result sign values values_stable OutTensor OutScalar_Self "
    "OutScalar_Other";

/// The keywords that name an overload's outputs. The first list that a call has
/// all of is taken, so longer lists come before their prefixes.
constexpr StringRef keywordLists[] = {
    "out save_mean save_invstd reserve",
    "out save_mean save_invstd",
    "out indices",
    "out",
    "out0 out1 out2 out3",
    "out0 out1 out2",
    "out0 out1",
    "output indices",
    "output total_weight",
    "output buffer",
    "output is_target",
    "grad_input",
    "values indices",
    "max max_values",
    "min min_indices",
    "min max",
    "mantissa exponent",
    "hist bin_edges",
    "result LU pivots info",
    "result LU pivots",
    "result info",
    "sign logabsdet LU pivots",
    "sign logabsdet",
    "LU pivots info",
    "LU pivots",
    "LD pivots info",
    "LD pivots",
    "L info",
    "inverse info",
    "P L U",
    "Q R",
    "U H",
    "U S V",
    "U S Vh",
    "X M",
    "a tau",
    "eigvals eigvecs",
    "eigenvalues eigenvectors",
    "solution residuals rank singular_values"};

/// Elementwise operations cast their results to `out`, but for these.
constexpr StringRef neverCasting =
    "abs bitwise_not ceil complex conj_physical elu floor frac gelu hardshrink "
    "hardsigmoid hardswish hardtanh heaviside isneginf isposinf leaky_relu "
    "mish nan_to_num neg polar round sgn sign signbit silu softplus softshrink "
    "trunc where";
/// The other operations that do.
constexpr StringRef alsoCasting =
    "addr cat column_stack dstack hstack kron outer stack vstack";
/// These compute in the dtype of `out`.
constexpr StringRef accumulating = "cumprod cumsum mean nansum prod sum";
/// Besides elementwise ones, these may be given their first operand as `out`.
constexpr StringRef overwriting =
    "addbmm addmm addmv addr baddbmm cumprod cumsum index_add index_copy "
    "index_reduce _log_softmax log_softmax renorm scatter scatter_add "
    "scatter_reduce _softmax softmax sort tril triu";

static bool hasWord(StringRef words, StringRef word) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

/// Whether one of a row's names is among the words.
static bool isAmong(const Row &row, StringRef words) {
  return llvm::any_of(
      llvm::split(row.text.split('(').first, '|'), [&](StringRef name) {
        return hasWord(words, splitOverload(name).first.split('.').second);
      });
}

static bool isElementwise(const Tensor &result) {
  auto layout = result.value().getDefiningOp<prims::LayoutOp>();
  return layout && layout.getRule() == LayoutRule::Elementwise;
}

/// The tensors that can overlap another in part.
static Tensors readsOf(ArrayRef<Object> operands) {
  Tensors reads;
  for (const Object &operand : operands)
    if (std::optional<ArrayRef<Object>> items = operand.sequence())
      reads.append(readsOf(*items));
    else if (const auto *read = operand.getIf<Tensor>();
             read && read->rank() > 0)
      reads.push_back(*read);
  return reads;
}

static void requireCastable(DType result, DType output) {
  require(info(result).kind <= info(output).kind,
          "the result type {0} can't be cast to the output type {1}", result,
          output);
}

Tensor runInPlace(const Row &row, llvm::MutableArrayRef<Object> bound) {
  // Running the row may promote its arguments.
  Tensors reads = readsOf(bound.drop_front());
  auto self = bound.front().as<Tensor>();
  auto result = row.run(bound).as<Tensor>();
  // Dropout outside training returns its operand.
  if (result.value() == self.value())
    return self;
  requireCastable(result.dtype(), self.dtype());
  require(demandEqual(result.shape(), self.shape()),
          "the output's shape {0} doesn't match the broadcast shape {1}",
          self.shape(), result.shape());
  // Eager looks for an overlap only in its elementwise loop.
  return write(self, result, isElementwise(result) ? reads : Tensors());
}

bool isOutOverload(StringRef overload) {
  return llvm::is_contained(llvm::split(overload, '_'), "out") ||
         hasWord(otherOverloads, overload);
}

Tensors takeOuts(Arguments &arguments, const Schema &schema) {
  auto find = [&](StringRef keyword) {
    return llvm::find_if(arguments.keywords, [&](const auto &given) {
      return given.first == keyword;
    });
  };
  auto isOut = [&](StringRef keyword) {
    return find(keyword) != arguments.keywords.end() &&
           llvm::none_of(schema.parameters(), [&](const Parameter &parameter) {
             return parameter.name == keyword;
           });
  };
  Tensors outs;
  const auto *list = llvm::find_if(keywordLists, [&](StringRef keywords) {
    return llvm::all_of(llvm::split(keywords, ' '), isOut);
  });
  if (list == std::end(keywordLists))
    return outs;
  for (StringRef keyword : llvm::split(*list, ' ')) {
    Object given = find(keyword)->second;
    arguments.keywords.erase(find(keyword));
    if (!given.isNone())
      for (const Object &out : given.sequence().value_or(ArrayRef(given)))
        outs.push_back(out.as<Tensor>());
  }
  return outs;
}

/// Eager either refuses these, or overwrites what it has yet to read.
static void requireApart(const Row &row, const Tensor &out,
                         ArrayRef<Object> operands) {
  for (const Tensor &read :
       readsOf(operands.drop_front(isAmong(row, overwriting))))
    require(read.value() != out.value() || out.numel() == 0,
            "'out' is also an operand, which leaves the result undefined; "
            "clone the operand");
}

/// Whether `out` takes the result's sizes and strides, and not just its values.
static bool needsResizing(const Tensor &out, const Tensor &result) {
  if (out.shape() == result.shape())
    return false;
  // An empty view would grow into the memory of its base.
  bool isEmpty = out.numel() == 0 && Tensor(ownerOf(out)).numel() == 0;
  require(isEmpty || demandEqual(out.shape(), result.shape()),
          "'out' has the shape {0}, but the result {1}; resizing memory that "
          "has elements is not supported",
          out.shape(), result.shape());
  return isEmpty;
}

Object runWithOuts(const Row &row, ArrayRef<Object> bound,
                   ArrayRef<Tensor> outs,
                   llvm::SmallVectorImpl<Restrided> &resized) {
  auto arguments = llvm::to_vector(bound);
  for (auto [parameter, argument] :
       llvm::zip_equal(row.schema().parameters(), arguments))
    if (parameter.name == "dtype" && argument.isNone() &&
        (isAmong(row, accumulating) || readsOf(bound).empty()))
      argument = outs.front().dtype();
  Object given = row.run(arguments);
  Tensors results =
      given.sequence() ? given.as<Tensors>() : Tensors{given.as<Tensor>()};
  require(results.size() == outs.size(),
          "there are {0} results, but {1} tensors to write them to",
          results.size(), outs.size());

  SmallVector<bool> resizes;
  for (auto [out, result] : llvm::zip_equal(outs, results)) {
    requireWritable(out);
    require(llvm::count(valuesOf(outs), out.value()) == 1,
            "two results cannot be written to one tensor");
    bool casts = isElementwise(result) ? !isAmong(row, neverCasting)
                                       : isAmong(row, alsoCasting);
    require(casts || out.dtype() == result.dtype(),
            "expected 'out' to have the dtype {0}, but it has {1}",
            result.dtype(), out.dtype());
    requireCastable(result.dtype(), out.dtype());
    if (!isElementwise(result))
      requireApart(row, out, bound);
    resizes.push_back(needsResizing(out, result));
  }
  for (auto [out, result, resize] : llvm::zip_equal(outs, results, resizes)) {
    // The row of `t_copy.out` gives a view.
    Tensor copy = row.kind == Row::Kind::View
                      ? contiguousCopy(result)
                      : layoutLike(result.to(out.dtype()), result);
    if (resize)
      resized.push_back({out, copy});
    result = resize ? copy : write(out, copy, readsOf(bound));
  }
  return given.sequence() ? Object(results) : results.front();
}

} // namespace thunderc::importer

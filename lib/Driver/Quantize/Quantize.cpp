//===- Quantize.cpp - Codes in place of the weights -----------------------===//

#include "Quantize/Quantize.h"
#include "Diagnostics/Progress.h"
#include "Quantize/Calibration.h"
#include "Quantize/Formats.h"
#include "Quantize/Images.h"
#include "Quantize/Runs.h"
#include "Weights/Safetensors.h"
#include "Weights/Values.h"

#include "thunderc/Kernel/Calibrated.h"
#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Loader/Printable.h"
#include "thunderc/Prims/UniqueOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/xxhash.h"

using namespace thunderc;
using namespace thunderc::prims;
using llvm::formatv;

/// What a weight's codes are saved under. Another export has other names.
static std::string keyOf(const Matrix &matrix, const WeightMatches &weights) {
  return formatv("{0:x-}-{1:$[-]}",
                 llvm::xxh3_64bits(tensorOf(matrix.weight, weights).bytes),
                 llvm::make_range(matrix.order.begin(), matrix.order.end()));
}

template <typename T>
static StringRef bytesOf(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()),
          values.size() * sizeof(T)};
}

static std::optional<Rounded> findSaved(const WeightFile &file,
                                        const Matrix &matrix, StringRef key) {
  auto find = [&](StringRef part) {
    auto found = std::ranges::find(file.tensors, (key + part).str(),
                                   &StoredTensor::name);
    return found == file.tensors.end() ? StringRef() : found->bytes;
  };
  StringRef codes = find(".codes"), scales = find(".scales");
  int64_t groups = std::ssize(scales) / 2 / matrix.rows;
  if (std::ssize(codes) != matrix.rows * matrix.columns || groups == 0 ||
      matrix.columns % groups != 0 || (matrix.hasTaps && groups != 1))
    return std::nullopt;
  Rounded saved{8,
                matrix.columns / groups,
                {codes.begin(), codes.end()},
                std::vector<uint16_t>(groups * matrix.rows)};
  memcpy(saved.scales.data(), scales.data(), 2 * saved.scales.size());
  if (llvm::all_of(saved.codes, llvm::isInt<4>))
    saved.bits = 4;
  saved.isForBytes = !find(".light").empty();
  if (StringRef factors = find(".factors"); !factors.empty()) {
    saved.factors.resize(matrix.channels());
    if (factors.size() != bytesOf(saved.factors).size() ||
        !suitsFixedScales(matrix))
      return std::nullopt;
    memcpy(saved.factors.data(), factors.data(), factors.size());
    saved.bits = 8;
  }
  return saved;
}

/// An expert's weights reach their product through a gather.
static void markProducts(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    dot.setQuantized(true);
  else if (isa<GatherOp, IndexingOp, ConvertOp>(op))
    llvm::for_each(op->getUsers(), markProducts);
}

/// The codes may be from a file, so this looks at them.
static bool suitsBytes(const Matrix &matrix, const Rounded &rounded) {
  return rounded.isForBytes && matrix.channels() % kernel::runTerms == 0 &&
         hasLightRuns(rounded.codes);
}

/// Has each site read codes * scales. Returns the tensors that it adds.
static SmallVector<StoredTensor, 3>
replace(Matrix &matrix, const Rounded &rounded, WeightMatches &weights) {
  Exprs sizes = llvm::map_to_vector<4>(
      matrix.order, [&](int64_t dim) { return sizesOf(matrix.weight)[dim]; });
  Exprs ofScales{matrix.rows, matrix.columns / rounded.group};
  std::string name =
      WeightName::parse(matrix.weight.getName()).parameter.str() + derivedMark;
  SmallVector<StoredTensor, 3> tensors{
      addTensor(weights, name + "codes", DType::I8, sizes,
                bytesOf(rounded.codes)),
      addTensor(weights, name + "scales", DType::BF16, ofScales,
                bytesOf(rounded.scales))};
  bool hasFactors = !rounded.factors.empty();
  if (hasFactors)
    tensors.push_back(addTensor(weights, name + "factors", DType::F32,
                                sizes.back(), bytesOf(rounded.factors)));
  bool isLight = suitsBytes(matrix, rounded);
  if (isLight)
    tensors.push_back(
        addTensor(weights, name + "light", DType::Bool, {}, "\1"));
  int64_t highest = llvm::maxIntN(rounded.bits);
  Expr place = Layout{sizes, contiguousStrides(sizes)}.offsetOf(axesOf(sizes));
  llvm::DenseMap<Value, Value> dequantized;
  for (const Site &site : matrix.sites) {
    Value &wide = dequantized[site.source.tensor];
    if (!wide) {
      Builder b(site.source.tensor.getDefiningOp());
      WeightOp codes = weightOf(b, tensors[0].name, DType::I8, sizes);
      codes.setRange({{-highest - 1, highest}});
      if (isLight)
        codes->setAttr(kernel::lightRunsAttrName, b.getUnitAttr());
      Value scales = b.reindex(
          b.convert(weightOf(b, tensors[1].name, DType::BF16, ofScales),
                    DType::F32),
          sizes,
          {floorDiv(place, matrix.columns),
           floorDiv(mod(place, matrix.columns), rounded.group)});
      wide =
          b.elementwise(Function::Mul, {b.convert(codes, DType::F32), scales});
    }
    Operation *user = site.operand->getOwner();
    Builder b(user);
    if (hasFactors) {
      Builder top(site.source.tensor.getDefiningOp());
      Image::of(site, matrix)
          ->multiply(b,
                     weightOf(top, tensors[2].name, DType::F32, sizes.back()));
    }
    Value old = site.operand->get();
    site.operand->set(
        b.reindex(b.convert(wide, dtypeOf(old)), sizesOf(old),
                  llvm::map_to_vector(matrix.order, [&](int64_t dim) {
                    return site.source.index[dim];
                  })));
    markProducts(user);
  }
  return tensors;
}

static std::string describe(Matrix &matrix,
                            const std::optional<Rounded> &rounded) {
  WeightName name = WeightName::parse(matrix.weight.getName());
  DType dtype = dtypeOf(matrix.weight);
  int64_t elements = matrix.rows * matrix.columns;
  std::string format = info(dtype).name.str() + ", since it rounds badly";
  int64_t bytes = elements * info(dtype).bytes;
  if (rounded) {
    format = formatv("int{0}, ", rounded->bits).str() +
             (rounded->group == matrix.columns
                  ? "a scale for each row"
                  : "groups of " + std::to_string(rounded->group));
    if (!rounded->factors.empty())
      format += ", for inputs with fixed scales";
    else if (suitsBytes(matrix, *rounded))
      format += ", for inputs in bytes";
    bytes = elements * rounded->bits / 8 + 2 * std::ssize(rounded->scales);
  }
  return formatv(
      "  {0} {1}: {2}; {3:N} bytes\n",
      printable((name.key.empty() ? name.parameter : name.key).str()),
      str(sizesOf(matrix.weight)), format, bytes);
}

llvm::Expected<std::string> thunderc::quantize(mlir::ModuleOp module,
                                               const Cpu &cpu,
                                               const Options &options,
                                               Compiled &compiled) {
  const QuantizeOptions &wanted = *options.quantize;
  WeightMatches &weights = compiled.weights;
  if (weights.empty())
    return llvm::createStringError(
        "--quantize needs weights: give an archive, or a trace and --weights");
  if (llvm::Error error = evaluateFactors(module, weights))
    return error;
  std::vector<Matrix> matrices = findMatrices(module);
  Calibration calibration(module, options, weights);
  if (wanted.samples)
    if (llvm::Error error = calibration.measure(matrices))
      return error;
  if (!markQuantizedProducts(module) && matrices.empty())
    options.diagnose({Diagnostic::Warning,
                      "nothing is quantised: no large weight of floats is "
                      "multiplied by, or looked up in"});

  Formats chooser(module, cpu, options);
  std::vector<std::optional<Rounded>> rounded(matrices.size());
  std::vector<std::string> keys(matrices.size());
  std::atomic<bool> usesCodes = false;
  std::optional<Progress> progress(std::in_place, "rounding the weights",
                                   matrices.size());
  llvm::parallelFor(0, matrices.size(), [&](size_t k) {
    if (wanted.codes || wanted.savesCodes)
      keys[k] = keyOf(matrices[k], weights);
    if (wanted.codes)
      rounded[k] = findSaved(*wanted.codes, matrices[k], keys[k]);
    if (rounded[k] && rounded[k]->bits >= wanted.bits)
      usesCodes = true;
    else
      rounded[k] = chooser.round(matrices[k], weights);
    matrices[k].moments = {};
    progress->advance();
  });
  progress.reset();
  if (wanted.codes && !usesCodes)
    options.diagnose({Diagnostic::Warning,
                      wanted.codes->path + " has no codes for these weights"});

  std::string formats = "\nweights:\n";
  std::vector<StoredTensor> saved;
  for (auto [matrix, codes, key] : llvm::zip_equal(matrices, rounded, keys)) {
    formats += describe(matrix, codes);
    if (codes)
      for (StoredTensor &tensor : replace(matrix, *codes, weights)) {
        tensor.name =
            key + "." + StringRef(tensor.name).rsplit(derivedMark).second.str();
        saved.push_back(tensor);
      }
    codes.reset();
  }
  if (wanted.savesCodes)
    compiled.codes = writeSafetensors(saved);
  module.walk([](mlir::Block *block) { eraseDeadOps(*block); });
  if (wanted.samples)
    if (llvm::Error error = calibration.report())
      return error;
  return formats;
}

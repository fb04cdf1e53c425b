//===- Quantize.cpp - The course of --quantize ----------------------------===//

#include "Quantize/Quantize.h"
#include "Diagnostics/Progress.h"
#include "Quantize/Calibration.h"
#include "Quantize/Formats.h"
#include "Quantize/Operands.h"
#include "Quantize/Replace.h"
#include "Quantize/SavedCodes.h"
#include "Weights/Safetensors.h"

#include "thunderc/Loader/Printable.h"
#include "thunderc/Prims/UniqueOps.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"

using namespace thunderc;
using namespace thunderc::prims;
using llvm::formatv;

/// A line of the table that --explain ends with.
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
    else if (rounded->isForBytes)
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
  if (llvm::Error error = precomputeOperands(module, weights))
    return error;
  if (wanted.codes)
    if (llvm::Error error = checkCodesVersion(*wanted.codes))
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
  std::vector<StoredTensor> saved{codesVersion()};
  for (auto [matrix, codes, key] : llvm::zip_equal(matrices, rounded, keys)) {
    formats += describe(matrix, codes);
    if (codes)
      for (const StoredTensor &tensor : replaceWeight(matrix, *codes, weights))
        saved.push_back(nameForSaving(tensor, key));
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

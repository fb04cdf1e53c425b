//===- SavedCodes.cpp - The file of --save-codes and --codes --------------===//

#include "Quantize/SavedCodes.h"
#include "Quantize/DerivedWeights.h"
#include "Quantize/Images.h"
#include "Weights/Values.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace thunderc;

StoredTensor thunderc::codesVersion() {
  return {"version", "U8", DType::U8, {}, "\1"};
}

llvm::Error thunderc::checkCodesVersion(const WeightFile &file) {
  StoredTensor own = codesVersion();
  auto found = std::ranges::find(file.tensors, own.name, &StoredTensor::name);
  if (found == file.tensors.end() || found->bytes == own.bytes)
    return llvm::Error::success();
  return llvm::createStringError(file.path +
                                 " has codes of a later version; save them "
                                 "again, or use a newer thunderc");
}

std::string thunderc::keyOf(const Matrix &matrix,
                            const WeightMatches &weights) {
  return llvm::formatv(
      "{0:x-}-{1:$[-]}",
      llvm::xxh3_64bits(tensorOf(matrix.weight, weights).bytes),
      llvm::make_range(matrix.order.begin(), matrix.order.end()));
}

StoredTensor thunderc::nameForSaving(StoredTensor tensor, StringRef key) {
  StringRef part = StringRef(tensor.name).rsplit(derivedMark).second;
  tensor.name = (key + "." + part).str();
  return tensor;
}

std::optional<Rounded> thunderc::findSaved(const WeightFile &file,
                                           const Matrix &matrix,
                                           StringRef key) {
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
  saved.isForBytes = !find(".for_bytes").empty();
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

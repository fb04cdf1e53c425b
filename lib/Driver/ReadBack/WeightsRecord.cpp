//===- WeightsRecord.cpp - Which tensors a library has --------------------===//

#include "ReadBack/WeightsRecord.h"
#include "Weights/Checksums.h"

#include "thunderc/Prims/Entry.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/WeightsSection.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::createStringError;
using runtime::WeightsHeader;

std::string thunderc::recordWeights(ArrayRef<BoundWeight> bound,
                                    mlir::ModuleOp prepare, bool isQuantized,
                                    std::vector<StringRef> &sources) {
  std::string zeros;
  llvm::MapVector<StringRef, SmallVector<const BoundWeight *, 1>> byLabel;
  for (const BoundWeight &weight : bound)
    if (weight.label.empty())
      zeros += llvm::formatv(" z{0}", weight.place);
    else
      byLabel[weight.label].push_back(&weight);
  if (!prepare && zeros.empty())
    return "";

  std::string line = "weights";
  auto add = [&](ArrayRef<const BoundWeight *> equal) {
    for (const BoundWeight *weight : equal) {
      line += llvm::formatv(" {0}", weight->place);
      if (weight != equal.front())
        line += llvm::formatv("={0}", equal.front()->place);
    }
  };
  if (prepare && isQuantized) {
    for (const auto &[label, equal] : byLabel) {
      add(equal);
      sources.push_back(equal.front()->bytes);
    }
  } else if (prepare) {
    Signature signature = Signature::of(entriesOf(prepare).front());
    for (const Tree &argument : signature.arguments.items)
      add(byLabel.lookup(argument.name));
  }
  return line + zeros;
}

/// The header of the weights that the library would use.
static llvm::Expected<WeightsHeader> readHeader(StringRef library) {
  auto open = [](const llvm::Twine &path) {
    return llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(
        path, /*IsText=*/false, /*RequiresNullTerminator=*/false));
  };
  auto file = open(library);
  if (!file)
    return llvm::createFileError(library, file.takeError());
  llvm::Expected<StringRef> section = findWeightsSection((*file)->getBuffer());
  if (!section)
    return llvm::createFileError(library, section.takeError());
  WeightsHeader header;
  auto read = [&](StringRef bytes) {
    llvm::copy(bytes.take_front(sizeof(header)),
               reinterpret_cast<char *>(&header));
  };
  read(*section);
  if (!header.isExternal)
    return header;
  llvm::SmallString<128> path;
  std::ignore = llvm::sys::fs::real_path(library, path);
  path += runtime::weightsSuffix;
  auto weights = open(path);
  if (!weights)
    return llvm::createFileError(path, weights.takeError());
  read((*weights)->getBuffer());
  return header;
}

namespace {
struct Parameter {
  std::string label;
  /// Nothing if no file has a tensor for it.
  std::optional<StringRef> bytes = {};
};
} // namespace

/// By place.
static llvm::Expected<std::vector<Parameter>>
listParameters(mlir::ModuleOp module, ArrayRef<std::vector<WeightFile>> files) {
  std::vector<Parameter> parameters;
  for (auto [entry, own] : llvm::zip_equal(entriesOf(module), files)) {
    Signature signature = Signature::of(entry);
    SmallVector<WeightName> names = weightNamesOf(signature);
    llvm::Expected<WeightMatches> matches = matchWeights(own, names);
    if (!matches)
      return matches.takeError();
    for (const WeightName &name : names) {
      parameters.push_back({name.label()});
      if (auto match = matches->find(name.parameter); match != matches->end())
        parameters.back().bytes = match->second.bytes;
    }
  }
  return parameters;
}

llvm::Error thunderc::verifyWeights(StringRef line, mlir::ModuleOp module,
                                    ArrayRef<std::vector<WeightFile>> files,
                                    StringRef library) {
  std::vector<Parameter> parameters;
  if (llvm::Error error = listParameters(module, files).moveInto(parameters))
    return error;
  auto find = [&](StringRef text) -> const Parameter * {
    size_t place = 0;
    return llvm::to_integer(text, place) && place < parameters.size()
               ? &parameters[place]
               : nullptr;
  };
  auto otherValues = [&] {
    return createStringError(
        library + " was built from weights or constants with other values");
  };
  SmallVector<StringRef> sources;
  for (StringRef word : llvm::drop_begin(llvm::split(line, ' '))) {
    bool wasZero = word.consume_front("z");
    auto [place, placeOfEqual] = word.split('=');
    const Parameter *parameter = find(place), *equal = placeOfEqual.empty()
                                                           ? parameter
                                                           : find(placeOfEqual);
    if (!parameter || !equal)
      return createStringError(library + " has a damaged record");
    if (!parameter->bytes)
      return createStringError(library + " was built with a weight for '" +
                               parameter->label + "', which no file has");
    if (wasZero && parameter->bytes->find_first_not_of('\0') != StringRef::npos)
      return createStringError(library + " was built with zeros for '" +
                               parameter->label + "'");
    if (parameter != equal && parameter->bytes != equal->bytes)
      return otherValues();
    if (parameter == equal && !wasZero)
      sources.push_back(*parameter->bytes);
  }
  if (sources.empty())
    return llvm::Error::success();
  llvm::Expected<WeightsHeader> header = readHeader(library);
  if (!header)
    return header.takeError();
  if (header->sourceChecksum != checksumOfSources(sources))
    return otherValues();
  return llvm::Error::success();
}

//===- Checksums.cpp - Telling weights apart by their values --------------===//

#include "Weights/Checksums.h"

#include "Weights/Bind.h"
#include "thunderc/Target/WeightsSection.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace thunderc;
using llvm::createStringError;
using runtime::extendChecksum;
using runtime::WeightsHeader;

static constexpr llvm::StringLiteral lineStart = "weights";

uint64_t thunderc::checksumOfMapping(StringRef bytes) {
  uint64_t sum = 0;
  for (; !bytes.empty(); bytes = bytes.substr(runtime::checksumPieceBytes)) {
    StringRef piece = bytes.take_front(runtime::checksumPieceBytes);
    sum = extendChecksum(sum, piece.data(), piece.size());
    madvise(
        const_cast<char *>(__builtin_align_down(piece.data(), getpagesize())),
        piece.size(), MADV_DONTNEED);
  }
  return sum;
}

uint64_t thunderc::checksumOfSources(ArrayRef<StringRef> tensors) {
  std::vector<uint64_t> sums(tensors.size());
  llvm::parallelFor(0, sums.size(), [&](size_t k) {
    sums[k] = extendChecksum(0, tensors[k].data(), tensors[k].size());
  });
  return extendChecksum(0, reinterpret_cast<const char *>(sums.data()),
                        sums.size() * sizeof(uint64_t));
}

std::string thunderc::recordSources(const Signature &program,
                                    ArrayRef<Tree> weights,
                                    ArrayRef<Tree> state) {
  llvm::StringMap<size_t> places;
  for (size_t place = 0; const WeightName &name : weightNamesOf(program))
    places[name.label()] = place++;
  std::string line = lineStart.str();
  for (const Tree &weight : weights) {
    line += " " + std::to_string(places.lookup(weight.name));
    places.erase(weight.name);
  }
  for (const Tree &tensor : state)
    if (auto place =
            places.find(WeightName{tensor.name, tensor.stateKey}.label());
        place != places.end())
      line += " z" + std::to_string(place->second);
  return line;
}

StringRef thunderc::takeSources(StringRef &record) {
  StringRef line = record.substr(record.rfind('\n') + 1);
  record = record.drop_back(line.size());
  return line;
}

/// That of the weights that the library would use.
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

llvm::Error thunderc::compareSources(StringRef line, const Signature &program,
                                     ArrayRef<WeightFile> files,
                                     StringRef library) {
  SmallVector<WeightName> names = weightNamesOf(program);
  auto matches = matchWeights(files, names);
  if (!matches)
    return matches.takeError();
  SmallVector<StringRef> tensors;
  for (StringRef word : llvm::drop_begin(llvm::split(line, ' '))) {
    size_t place = 0;
    bool wasZero = word.consume_front("z");
    if (!llvm::to_integer(word, place) || place >= names.size())
      return createStringError(library + " has a damaged record");
    auto match = matches->find(names[place].parameter);
    if (match == matches->end())
      return createStringError(library + " was built with a weight for '" +
                               names[place].label() + "', which no file has");
    if (!wasZero)
      tensors.push_back(match->second.bytes);
    else if (match->second.bytes.find_first_not_of('\0') != StringRef::npos)
      return createStringError(library + " was built with zeros for '" +
                               names[place].label() + "'");
  }
  if (tensors.empty())
    return llvm::Error::success();
  llvm::Expected<WeightsHeader> header = readHeader(library);
  if (!header)
    return header.takeError();
  if (header->sourceChecksum != checksumOfSources(tensors))
    return createStringError(
        library + " was built from weights or constants with other values");
  return llvm::Error::success();
}

//===- Output.cpp - Writing a library and its weights ---------------------===//

#include "Files/OutputFile.h"
#include "Weights/Packer.h"

#include "thunderc/Driver/Driver.h"
#include "thunderc/Target/Link.h"
#include "thunderc/Target/Relocatable.h"
#include "thunderc/Target/WeightsSection.h"

#include "llvm/Support/BLAKE3.h"

using namespace thunderc;
using llvm::ArrayRef;
using llvm::Error;
using llvm::StringRef;
using runtime::WeightsHeader;

static StringRef bytesOf(const WeightsHeader &header) {
  return {reinterpret_cast<const char *>(&header), sizeof(header)};
}

/// Packs the weights behind `head`, which ends with the page of their header.
static Error packBehind(std::string &head, OutputFile &file,
                        WeightsHeader header, const Packer &packer) {
  if (Error error = packer.pack(file, head.size(), header))
    return error;
  llvm::copy(bytesOf(header), head.end() - WeightsHeader::payloadOffset);
  return Error::success();
}

static Error fillWeightsFile(OutputFile &file, const WeightsHeader &header,
                             const Packer &packer) {
  if (Error error = file.create(WeightsHeader::payloadOffset + header.bytes))
    return error;
  std::string head(WeightsHeader::payloadOffset, '\0');
  if (Error error = packBehind(head, file, header, packer))
    return error;
  return file.write(0, head);
}

static Error fillWithWeights(OutputFile &library, OutputFile &weights,
                             const Compiled &compiled, const Options &options) {
  llvm::Expected<Packer> packer =
      Packer::create(compiled.prepare, options.weights, compiled.weights);
  if (!packer)
    return packer.takeError();
  packer->setSources(compiled.sources);
  bool isExternal = options.externalWeights;
  WeightsHeader header{.isExternal = isExternal,
                       .bytes = packer->packedBytes()};
  llvm::BLAKE3 hash;
  hash.update(compiled.bytes);
  hash.update(compiled.prepare);
  llvm::copy(hash.final<sizeof(header.identity)>(), header.identity);

  llvm::Expected<OpenedLibrary> parts =
      openWeightsSection(compiled.bytes, header,
                         isExternal ? compiled.prepare.size() : header.bytes);
  if (!parts)
    return parts.takeError();
  if (Error error = library.create(parts->tailOffset + parts->tail.size()))
    return error;
  // Packing comes first: it brings the file into memory in huge pages.
  if (Error error = isExternal
                        ? fillWeightsFile(weights, header, *packer)
                        : packBehind(parts->head, library, header, *packer))
    return error;
  if (isExternal)
    parts->head += compiled.prepare;
  if (Error error = library.write(0, parts->head))
    return error;
  return library.write(parts->tailOffset, parts->tail);
}

static Error fill(OutputFile &file, StringRef bytes) {
  if (Error error = file.create(bytes.size()))
    return error;
  return file.write(0, bytes);
}

/// An object or an archive, with any weights at its end.
static Error fillRelocatable(OutputFile &file, const Compiled &compiled,
                             const Options &options) {
  auto headFor = [&](uint64_t objectBytes) -> llvm::Expected<std::string> {
    if (options.format != Format::Archive)
      return "";
    return archiveHead(entryName(options.name), objectBytes);
  };
  std::string object = compiled.bytes, head;
  std::optional<Packer> packer;
  if (!compiled.prepare.empty()) {
    if (Error error =
            Packer::create(compiled.prepare, options.weights, compiled.weights)
                .moveInto(packer))
      return error;
    packer->setSources(compiled.sources);
    openWeightsInObject(object, cantFail(headFor(0)).size(),
                        {.bytes = packer->packedBytes()});
  }
  // The members of an archive have even sizes.
  uint64_t objectBytes =
      llvm::alignTo(object.size() + (packer ? packer->packedBytes() : 0), 2);
  if (Error error = headFor(objectBytes).moveInto(head))
    return error;

  if (Error error = file.create(head.size() + objectBytes))
    return error;
  head += object;
  if (packer)
    if (Error error =
            packBehind(head, file, {.bytes = packer->packedBytes()}, *packer))
      return error;
  return file.write(0, head);
}

Error thunderc::writeOutput(StringRef path, const Compiled &compiled,
                            const Options &options, StringRef headerPath) {
  bool isShared = options.format == Format::SharedLibrary;
  OutputFile file(path, isShared && options.emit == Level::Library),
      weights(path.str() + runtime::weightsSuffix, /*executable=*/false),
      header(headerPath, /*executable=*/false);
  if (options.header)
    if (Error error = fill(header, compiled.header))
      return error;
  if (Error error = !isShared ? fillRelocatable(file, compiled, options)
                    : compiled.prepare.empty()
                        ? fill(file, compiled.bytes)
                        : fillWithWeights(file, weights, compiled, options))
    return error;
  return OutputFile::commit({&weights, &file, &header});
}

Error thunderc::writeText(StringRef path, StringRef text) {
  OutputFile file(path, /*executable=*/false);
  if (Error error = fill(file, text))
    return error;
  return OutputFile::commit(&file);
}

Error thunderc::checkWritable(StringRef path, uint64_t bytes) {
  return OutputFile(path, /*executable=*/false).create(bytes);
}

Error thunderc::repack(const llvm::MemoryBuffer &library, StringRef path,
                       ArrayRef<WeightFile> files) {
  auto refuse = [&](const llvm::Twine &reason) {
    return llvm::createStringError("cannot pack weights for '" +
                                   library.getBufferIdentifier() +
                                   "': " + reason);
  };
  llvm::Expected<StringRef> section = findWeightsSection(library.getBuffer());
  if (!section)
    return refuse(toString(section.takeError()));
  WeightsHeader header;
  if (section->size() < WeightsHeader::payloadOffset ||
      !section->starts_with(
          bytesOf(header).take_front(offsetof(WeightsHeader, isExternal))))
    return refuse("its weights are in another version's format");
  memcpy(&header, section->data(), sizeof(header));
  if (!header.isExternal)
    return refuse("it was compiled without --external-weights");

  llvm::Expected<Packer> packer =
      Packer::create(section->drop_front(WeightsHeader::payloadOffset), files);
  if (!packer)
    return packer.takeError();
  if (packer->packedBytes() != header.bytes)
    return refuse("it is damaged");
  OutputFile file(path, /*executable=*/false);
  if (Error error = fillWeightsFile(file, header, *packer))
    return error;
  return OutputFile::commit(&file);
}

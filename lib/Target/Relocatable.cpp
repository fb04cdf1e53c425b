//===- Relocatable.cpp - Objects and archives to link ---------------------===//

#include "thunderc/Target/Relocatable.h"

#include "llvm/ObjCopy/CommonConfig.h"
#include "llvm/ObjCopy/ELF/ELFConfig.h"
#include "llvm/ObjCopy/ELF/ELFObjcopy.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace thunderc;
using runtime::WeightsHeader;

/// Linkers put it behind the code and its data, which then stay within reach
/// of each other.
static constexpr StringLiteral largeSection = ".lrodata.thunderc.weights";

Expected<std::string> thunderc::isolateObject(StringRef object, StringRef entry,
                                              StringRef exported) {
  objcopy::CommonConfig config;
  cantFail(config.SymbolsToKeepGlobal.addMatcher(objcopy::NameOrPattern::create(
      entry, objcopy::MatchStyle::Literal, [](Error error) { return error; })));
  config.SymbolsToRename[entry] = exported;
  config.SectionsToRename[runtime::weightsSection] = {
      runtime::weightsSection, largeSection, std::nullopt};

  auto file = object::ELF64LEObjectFile::create({object, "object"});
  if (!file)
    return file.takeError();
  std::string result;
  raw_string_ostream os(result);
  if (Error error = objcopy::elf::executeObjcopyOnBinary(config, {}, *file, os))
    return error;
  return result;
}

void thunderc::openWeightsInObject(std::string &object, uint64_t start,
                                   const WeightsHeader &header) {
  using Elf = object::ELF64LEFile;
  // The weights are packed in a mapping of the file, so that is what to align.
  uint64_t offset =
      alignTo(start + object.size(), WeightsHeader::alignment) - start;
  Elf file = cantFail(Elf::create(object));
  for (const Elf::Elf_Shdr &section : cantFail(file.sections())) {
    if (cantFail(file.getSectionName(section)) != largeSection)
      continue;
    // It lies in `object`.
    auto &weights = const_cast<Elf::Elf_Shdr &>(section);
    weights.sh_offset = offset;
    weights.sh_size = WeightsHeader::payloadOffset + header.bytes;
  }
  object.resize(offset);
  object.append(reinterpret_cast<const char *>(&header), sizeof(header));
  object.resize(offset + WeightsHeader::payloadOffset);
}

/// With no time and no owner.
static std::string memberHeader(StringRef name, uint64_t size) {
  return formatv("{0,-16}{1,-12}{1,-6}{1,-6}{2,-8}{3,-10}`\n", name, 0, 644,
                 size);
}

// LLVM's writer needs its members in memory, and weights can be gigabytes.
Expected<std::string> thunderc::archiveHead(StringRef symbol,
                                            uint64_t objectBytes) {
  if (objectBytes > object::Archive::MaxMemberSize)
    return createStringError("the weights are too large for an archive; write "
                             "an object or a shared library");
  std::string member = memberHeader("thunderc.o/", objectBytes);
  StringRef magic = object::ArchiveMagic;
  // The index: the number of symbols, where each one's member is, their names.
  support::ubig32_t numbers[2];
  uint64_t indexBytes = alignTo(sizeof(numbers) + symbol.size() + 1, 8);
  numbers[0] = 1;
  numbers[1] = magic.size() + member.size() + indexBytes;
  std::string index(reinterpret_cast<const char *>(numbers), sizeof(numbers));
  index += symbol;
  index.resize(indexBytes);
  return magic.str() + memberHeader("/", indexBytes) + index + member;
}

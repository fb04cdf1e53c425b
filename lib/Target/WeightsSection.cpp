//===- WeightsSection.cpp - Weights in a library --------------------------===//

#include "thunderc/Target/WeightsSection.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ELF.h"

using namespace llvm;
using namespace thunderc;
using runtime::WeightsHeader;
using Elf = object::ELF64LEFile;

static constexpr uint64_t pageBytes = 4 << 10, hugePageBytes = 2 << 20;

void thunderc::addWeightsSection(Module &module, bool isLarge) {
  Type *type = ArrayType::get(Type::getInt8Ty(module.getContext()),
                              sizeof(WeightsHeader));
  auto *header = new GlobalVariable(
      module, type, /*isConstant=*/true, GlobalValue::ExternalLinkage,
      Constant::getNullValue(type), runtime::weightsSymbol);
  header->setVisibility(GlobalValue::HiddenVisibility);
  header->setSection(runtime::weightsSection);
  // The largest page of aarch64 is 64 KB.
  header->setAlignment(Align(isLarge ? hugePageBytes
                             : module.getTargetTriple().isAArch64()
                                 ? 16 * pageBytes
                                 : pageBytes));
  // lld puts large sections last.
  header->setCodeModel(CodeModel::Large);
}

static Expected<const Elf::Elf_Shdr *> findSection(const Elf &file) {
  Expected<Elf::Elf_Shdr_Range> sections = file.sections();
  if (!sections)
    return sections.takeError();
  for (const Elf::Elf_Shdr &section : *sections)
    if (expectedToStdOptional(file.getSectionName(section)) ==
        runtime::weightsSection)
      return &section;
  return createStringError("it has no weights");
}

Expected<StringRef> thunderc::findWeightsSection(StringRef library) {
  if (!library.starts_with(ELF::ElfMagic))
    return createStringError("it is not a shared library");
  Expected<Elf> file = Elf::create(library);
  if (!file)
    return file.takeError();
  Expected<const Elf::Elf_Shdr *> section = findSection(*file);
  if (!section)
    return section.takeError();
  Expected<ArrayRef<uint8_t>> contents = file->getSectionContents(**section);
  if (!contents)
    return contents.takeError();
  return toStringRef(*contents);
}

Expected<OpenedLibrary>
thunderc::openWeightsSection(StringRef library, const WeightsHeader &header,
                             uint64_t payloadBytes) {
  std::string bytes = library.str();
  Elf file = cantFail(Elf::create(bytes));
  // They all lie in `bytes`.
  auto edit = []<typename T>(const T &part) -> T & {
    return const_cast<T &>(part);
  };
  Elf::Elf_Shdr &weights = edit(*cantFail(findSection(file)));
  uint64_t start = weights.sh_offset, end = start + weights.sh_size;
  uint64_t size = WeightsHeader::payloadOffset + payloadBytes;
  uint64_t growth = alignTo(size, pageBytes);

  for (const Elf::Elf_Phdr &segment : cantFail(file.program_headers())) {
    if (segment.p_type != ELF::PT_LOAD)
      continue;
    if (segment.p_vaddr == weights.sh_addr) {
      edit(segment).p_filesz = size;
      edit(segment).p_memsz = size;
    } else if (segment.p_vaddr + segment.p_memsz > weights.sh_addr ||
               segment.p_offset + segment.p_filesz > start) {
      return createStringError("the linker did not put the weights last");
    }
  }
  for (const Elf::Elf_Shdr &section : cantFail(file.sections()))
    if (section.sh_offset >= end)
      edit(section).sh_offset += growth;
  weights.sh_size = size;
  edit(file.getHeader()).e_shoff += growth;

  OpenedLibrary opened{bytes.substr(0, start), end + growth, bytes.substr(end)};
  opened.head.append(reinterpret_cast<const char *>(&header), sizeof(header));
  opened.head.resize(start + WeightsHeader::payloadOffset);
  return opened;
}

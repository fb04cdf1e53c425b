//===- RecordSection.cpp - The program that a library came from -----------===//

#include "thunderc/Target/RecordSection.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Compression.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace {
/// zlib's stream follows it.
struct Header {
  support::ulittle32_t version;
  support::ulittle64_t size;
};
} // namespace

static constexpr StringLiteral sectionName = ".thunderc.program";
static constexpr uint32_t version = 1;
/// No stream of zlib's expands further.
static constexpr uint64_t bestRatio = 1032;

void thunderc::addRecordSection(Module &module, StringRef record) {
  Header header;
  header.version = version;
  header.size = record.size();
  SmallVector<uint8_t> bytes;
  compression::zlib::compress(arrayRefFromStringRef(record), bytes);
  const auto *start = reinterpret_cast<const uint8_t *>(&header);
  bytes.insert(bytes.begin(), start, start + sizeof(header));

  Constant *content = ConstantDataArray::get(module.getContext(), bytes);
  auto *global =
      new GlobalVariable(module, content->getType(), /*isConstant=*/true,
                         GlobalValue::PrivateLinkage, content, "record");
  global->setSection(sectionName);
  appendToUsed(module, global);
}

static Expected<std::string> unpack(StringRef bytes) {
  Header header = {};
  llvm::copy(bytes.take_front(sizeof(header)),
             reinterpret_cast<char *>(&header));
  if (bytes.size() >= sizeof(header) && header.version != version)
    return createStringError(
        "it was written by another version of thunderc; compile it again");
  SmallVector<uint8_t> record;
  if (header.size > bytes.size() * bestRatio ||
      errorToBool(compression::zlib::decompress(
          arrayRefFromStringRef(bytes.substr(sizeof(header))), record,
          header.size)))
    return createStringError("its record of the program is damaged");
  return toStringRef(record).str();
}

Expected<std::string> thunderc::readRecordSection(StringRef path) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    return errorCodeToError(file.getError());
  auto library =
      expectedToStdOptional(object::ELF64LEObjectFile::create(**file));
  if (!library)
    return createStringError("it is not a shared library, or is cut short");
  for (object::SectionRef section : library->sections())
    if (expectedToStdOptional(section.getName()) == sectionName)
      return unpack(expectedToStdOptional(section.getContents()).value_or(""));
  bool isOurs = any_of(library->getDynamicSymbolIterators(),
                       [](object::SymbolRef symbol) {
                         return expectedToStdOptional(symbol.getName()) ==
                                "thunderc_get_library";
                       });
  return createStringError(
      isOurs ? "it holds no record of its program, since it was built from "
               "MLIR or by an older thunderc"
             : "it was not written by thunderc");
}

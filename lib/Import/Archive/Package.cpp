//===- Package.cpp - The folders of a .pt2 archive ------------------------===//

#include "Archive/Package.h"

#include "thunderc/Import/Archive.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/ADT/StringExtras.h"

bool thunderc::isArchive(llvm::StringRef bytes) {
  return bytes.starts_with("PK\3\4");
}

namespace thunderc::importer::archive {

/// Other things that are ZIP files, each with a file that only it has.
static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> others[] =
    {{"constants.pkl",
      "this is a TorchScript file, which thunderc does not read; export the "
      "model with torch.export.export, and write it with torch.export.save"},
     {"data.pkl",
      "this is a pickle from torch.save, which is never unpickled; write a "
      "program with torch.export.save, or weights with safetensors"},
     {"serialized_exported_program.json",
      "this archive is from PyTorch 2.7 or older, whose weights are pickles; "
      "save it again with PyTorch 2.9 or newer"},
     {"data/weights/model.pt",
      "this archive is from PyTorch 2.8, whose weights are pickles; save it "
      "again with PyTorch 2.9 or newer"}};

Package::Package(StringRef bytes) : bytes(bytes) {
  bool isFirst = true;
  readZip(bytes, [&](StringRef name, uint64_t size) {
    if (std::exchange(isFirst, false))
      top = name.take_front(name.find('/') + 1);
    if (name.consume_front(top) && sizes.try_emplace(name, size).second &&
        name.consume_front("models/") && name.consume_back(".json"))
      programNames.push_back(name.str());
    return false;
  });
  llvm::sort(programNames);
  checkFormat();
}

void Package::checkFormat() const {
  for (auto [file, message] : others)
    require(!sizes.contains(file), "{0}", message);
  require(sizes.contains("archive_format"),
          "this ZIP file is not from torch.export.save: it has no "
          "'archive_format'");
  auto files = readFiles({"archive_format", "archive_version", "byteorder"},
                         limits::fileBytes);
  auto text = [&](StringRef name) { return files[name].bytes.take_front(20); };
  require(text("archive_format") == "pt2" && text("archive_version") == "0",
          "this archive has the format '{0}' in version '{1}', but only 'pt2' "
          "in version '0' is known; it needs a newer thunderc",
          text("archive_format"), text("archive_version"));
  require(text("byteorder") == "little",
          "this archive is not little-endian; save it on a machine that is");
  require(!programNames.empty(),
          "this archive has no exported program, as one from AOTInductor has "
          "not; write the program with torch.export.save");
}

std::string Package::choose(const ImportOptions &options) const {
  std::string list = "'" + llvm::join(programNames, "', '") + "'";
  if (!options.programName.empty()) {
    require(llvm::is_contained(programNames, options.programName),
            "this archive has no program named '{0}'; it has {1}",
            options.programName, list);
    return options.programName;
  }
  require(options.program <= programNames.size(),
          "this archive has no program number {0}; it has {1}", options.program,
          list);
  require(options.program != 0 || programNames.size() == 1,
          "this archive has several programs: {0}; choose one with --program "
          "NAME",
          list);
  return programNames[std::max(options.program, 1U) - 1];
}

llvm::StringMap<ZipFile> Package::readFiles(const llvm::StringSet<> &paths,
                                            uint64_t maxBytes) const {
  for (StringRef path : paths.keys())
    require(sizes.contains(path),
            "this archive is damaged: it has no file '{0}'; save it again",
            path);
  llvm::StringMap<ZipFile> files;
  auto isWanted = [&](StringRef name, uint64_t size) {
    if (!name.consume_front(top) || !paths.contains(name))
      return false;
    require(size <= maxBytes, "'{0}' has more than {1} MiB", name,
            maxBytes >> 20);
    return true;
  };
  for (auto &[name, file] : readZip(bytes, isWanted))
    files[name.drop_front(top.size())] = file;
  return files;
}

Node Package::readJson(const llvm::Twine &path) {
  std::string name = path.str();
  ZipFile &file = documents[name];
  if (!file.bytes.data())
    file = readFiles({name}, limits::fileBytes)[name];
  return syntax::parseJsonDocument(file.bytes);
}

void Package::refuseIfInJson(const Refusal &refusal) const {
  const char *place = refusal.loc.getPointer();
  for (const auto &[name, file] : documents)
    if (place && file.bytes.begin() <= place && place <= file.bytes.end())
      refuse("this archive is damaged at byte {0} of '{1}': {2}",
             place - file.bytes.begin(), name, refusal.message);
}

} // namespace thunderc::importer::archive

llvm::Expected<std::vector<std::string>>
thunderc::listPrograms(llvm::StringRef archive) {
  try {
    return importer::archive::Package(archive).programs().vec();
  } catch (const importer::Refusal &refusal) {
    return llvm::createStringError(refusal.message);
  }
}

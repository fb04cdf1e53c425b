//===- Stamps.cpp - Which outputs are up to date --------------------------===//

#include "Stamps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace thunderc::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

static constexpr llvm::StringLiteral firstLine = "thunderc stamp 1\n";

static std::string hashOf(StringRef bytes) {
  auto [low, high] = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  return llvm::formatv("{0:x-16}{1:x-16}\n", high, low);
}

static std::unique_ptr<llvm::MemoryBuffer> readFile(const std::string &file) {
  if (!fs::is_regular_file(file))
    return nullptr;
  auto contents = llvm::MemoryBuffer::getFile(file, /*IsText=*/false,
                                              /*RequiresNullTerminator=*/false);
  return contents ? std::move(*contents) : nullptr;
}

static std::string stampPath(const Task &task) {
  return (path::parent_path(task.output) + "/.thunderc/" +
          path::filename(task.output) + ".stamp")
      .str();
}

Stamps::Stamps(const Invocation &invocation) : invocation(invocation) {
  setting = THUNDERC_VERSION;
  for (const auto &[option, value] : invocation.flags.significant)
    setting += hashOf(option + "=" + value.value_or(""));
  for (const Cpu &cpu : invocation.cpus)
    setting += cpu.name() + llvm::join(cpu.features(), ",");
  for (const WeightFile &file : invocation.options.weights)
    for (const auto &source : file.sources)
      setting += hashOf(source->getBuffer());
  // Two builds of one version may differ, and programs are too large to read.
  std::vector<std::string> shared = invocation.sharedInputs();
  for (const std::string &program :
       llvm::drop_begin(shared, invocation.dataPaths().size()))
    if (fs::file_status status; !fs::status(program, status))
      setting += llvm::formatv(
          " {0} {1}", status.getSize(),
          status.getLastModificationTime().time_since_epoch().count());
}

std::string Stamps::keyOf(const llvm::MemoryBuffer &input) const {
  // Only a profile names its source.
  StringRef name = invocation.options.profile
                       ? path::filename(input.getBufferIdentifier())
                       : "";
  return hashOf(setting + hashOf(input.getBuffer()) + name.str());
}

std::string Stamps::stampFor(const Task &task, StringRef key) const {
  std::string stamp = (firstLine + key).str();
  for (const std::string &output : invocation.outputsOf(task))
    if (auto contents = readFile(output))
      stamp += hashOf(contents->getBuffer());
  return stamp;
}

bool Stamps::isUpToDate(const Task &task, StringRef key) const {
  auto stamp = readFile(stampPath(task));
  return stamp &&
         stamp->getBuffer().substr(firstLine.size()).starts_with(key) &&
         stamp->getBuffer() == stampFor(task, key);
}

void Stamps::record(const Task &task, StringRef key) const {
  std::string file = stampPath(task);
  if (!fs::create_directory(path::parent_path(file), /*IgnoreExisting=*/true,
                            fs::all_all))
    consumeError(writeText(file, stampFor(task, key)));
}

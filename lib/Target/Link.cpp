//===- Link.cpp - From object code to a shared library --------------------===//

#include "thunderc/Target/Link.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/Relocatable.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/raw_ostream.h"

#include <fcntl.h>
#include <future>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

/// Debian's lld refers to Polly for link-time optimisation, which is not used.
// NOLINTNEXTLINE(misc-use-internal-linkage)
llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {}; }

using namespace llvm;
using namespace thunderc;

namespace {
struct EmbeddedFile {
  const char *data;
  size_t size;
};
} // namespace

/// See LinkInputs.s.
extern "C" const EmbeddedFile thundercLinkInputs[], thundercAArch64Inputs[];

std::string thunderc::entryName(StringRef name) {
  return (name.empty() ? "thunderc" : name).str() + "_get_library";
}

/// Only x86-64 has large sections, which come last without being told to.
static const std::string weightsLastScript =
    std::string("SECTIONS { ") + runtime::weightsSection + " : { *(" +
    runtime::weightsSection + ") } } INSERT AFTER .bss;";

std::string thunderc::pathOf(int file) {
  return "/proc/self/fd/" + std::to_string(file);
}

static Error linkError(const Twine &reason) {
  return createStringError("cannot link: " + reason);
}

ErrorOr<int> thunderc::createMemoryFile(StringRef contents) {
  int file = memfd_create("thunderc", MFD_CLOEXEC);
  if (file < 0)
    return errnoAsErrorCode();
  raw_fd_ostream stream(file, /*shouldClose=*/false, /*unbuffered=*/true);
  stream << contents;
  if (std::error_code error = stream.error()) {
    stream.clear_error();
    close(file);
    return error;
  }
  return file;
}

/// Runs lld, and returns what it writes. The output is a pipe, because lld
/// would make a temporary file beside anything more ordinary.
static Expected<std::string> runLinker(SmallVector<const char *> arguments) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return linkError(errnoAsErrorCode().message());
  auto reading = std::async(std::launch::async, [file = ends[0]] {
    scope_exit closeFile([&] { close(file); });
    return MemoryBuffer::getOpenFile(file, "library", /*FileSize=*/-1);
  });
  std::string output = pathOf(ends[1]), diagnostics;
  arguments.append({"-o", output.c_str()});

  // lld keeps global state.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  // `--threads=1` would otherwise hold for every later `parallelFor`.
  SaveAndRestore threads(parallel::strategy);
  raw_string_ostream stream(diagnostics);
  lld::Result result =
      lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  close(ends[1]);
  auto library = reading.get();
  if (result.retCode != 0)
    return linkError(StringRef(diagnostics).rtrim());
  if (!library)
    return linkError(library.getError().message());
  return (*library)->getBuffer().str();
}

Expected<std::string> thunderc::linkLibrary(ArrayRef<StringRef> objects,
                                            const LinkOptions &options) {
  std::string entry = entryName(), exported = entryName(options.name);
  std::string versionScript =
      "{ global: " + entry + "; " + exported + "; local: *; };";
  SmallVector<StringRef> inputs(objects);
  const EmbeddedFile *file = thundercAArch64Inputs;
  if (!options.isAArch64) {
    const EmbeddedFile &runtime = thundercLinkInputs[options.isCuda];
    inputs.emplace_back(runtime.data, runtime.size);
    file = thundercLinkInputs + 2;
  } else if (!file->data) {
    return linkError("this thunderc was built without aarch64's C library; "
                     "install libstdc++-12-dev-arm64-cross and build it again");
  } else {
    inputs.emplace_back(file->data, file->size);
    ++file;
    if (options.isShared && options.hasWeights)
      inputs.push_back(weightsLastScript);
  }
  if (options.isShared) {
    inputs.insert(inputs.begin(), versionScript);
    for (; file->data; ++file)
      inputs.emplace_back(file->data, file->size);
  }

  SmallVector<int> files;
  scope_exit closeFiles([&] { for_each(files, close); });
  SmallVector<std::string> paths;
  for (StringRef input : inputs) {
    ErrorOr<int> file = createMemoryFile(input);
    if (!file)
      return linkError(file.getError().message());
    paths.push_back(pathOf(files.emplace_back(*file)));
  }

  std::string alias = "--defsym=" + exported + "=" + entry;
  SmallVector<const char *> arguments = {"ld.lld", "--threads=1",
                                         "--gc-sections", "--discard-locals"};
  if (options.isShared && exported != entry)
    arguments.push_back(alias.c_str());
  // With groups left in it, an object's parts could give way to another's.
  if (!options.isShared)
    arguments.append({"-r", "--force-group-allocation", "-u", entry.c_str()});
  else
    arguments.append({"-shared", "--as-needed", "--eh-frame-hdr",
                      "--hash-style=gnu", "-zdefs", "-znow", "-znoexecstack",
                      "-zlrodata-after-bss", "--version-script"});
  for (const std::string &path : paths)
    arguments.push_back(path.c_str());
  Expected<std::string> linked = runLinker(std::move(arguments));
  if (!linked || options.isShared)
    return linked;
  return isolateObject(*linked, entry, exported);
}

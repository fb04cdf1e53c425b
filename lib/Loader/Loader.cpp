//===- Loader.cpp - Opening a compiled library ----------------------------===//

#include "thunderc/Loader/Loader.h"
#include "thunderc/Runtime/Values.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace thunderc;

static constexpr char entryName[] = "thunderc_get_library";

#ifdef __aarch64__
static constexpr Elf64_Half ownMachine = EM_AARCH64;
#else
static constexpr Elf64_Half ownMachine = EM_X86_64;
#endif

/// What is wrong with the file, or null. dlopen would crash on one that is cut
/// short, and call one for another machine missing.
static const char *findFault(int file, uint64_t size) {
  Elf64_Ehdr header = {};
  ssize_t length = read(file, &header, sizeof(header));
  if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      (length == sizeof(header) && header.e_type != ET_DYN))
    return "not a shared library";
  auto isInside = [&](uint64_t offset, uint64_t bytes) {
    return offset <= size && bytes <= size - offset;
  };
  constexpr const char *cutShort = "the file is cut short";
  if (length != sizeof(header))
    return cutShort;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ownMachine)
    return "it was compiled for another architecture; see thunderc's --triple";
  if (!isInside(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
    return cutShort;
  for (size_t index = 0; index < header.e_phnum; ++index)
    if (Elf64_Phdr segment;
        pread(file, &segment, sizeof(segment),
              static_cast<off_t>(header.e_phoff + index * sizeof(segment))) !=
            sizeof(segment) ||
        !isInside(segment.p_offset, segment.p_filesz))
      return cutShort;
  return nullptr;
}

/// Returns the file's inode, if it is fit for dlopen.
static ino_t inspect(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    throw std::system_error(errno, std::generic_category(), path);
  struct stat status = {};
  fstat(file, &status);
  const char *fault = findFault(file, status.st_size);
  close(file);
  if (fault)
    throw std::runtime_error(path + ": " + fault);
  return status.st_ino;
}

/// dlopen searches for a name with no slash. And for a name that it has open,
/// it returns that library even if the file was replaced since; so then the
/// name is respelled, with `/` and `./` for the bits of the inode.
static std::string nameToOpen(const std::string &path) {
  ino_t inode = inspect(path);
  std::string name = path.starts_with('/') ? path : "./" + path;
  void *known = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!known)
    return name;
  dlclose(known);
  for (; inode != 0; inode >>= 1)
    name.insert(name.rfind('/') + 1, inode & 1 ? "./" : "/");
  return name;
}

LoadedLibrary::LoadedLibrary(const std::string &path)
    : handle(dlopen(nameToOpen(path).c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
  if (!handle)
    throw std::runtime_error(dlerror());
  library = api(THUNDERC_ABI_VERSION);
  if (library)
    return;
  if (!dlsym(handle.get(), entryName))
    throw std::runtime_error(path + ": not written by thunderc");
  throw std::runtime_error(
      path + ": written by a newer thunderc, which lacks version " +
      std::to_string(THUNDERC_ABI_VERSION) +
      " of the C interface; load it with that release, or compile it again");
}

const thunderc_library *LoadedLibrary::api(uint32_t version) const {
  auto get = reinterpret_cast<decltype(&thunderc_get_library)>(
      dlsym(handle.get(), entryName));
  return get ? get(version) : nullptr;
}

std::span<const thunderc_signature *const> LoadedLibrary::entries() const {
  if (!runtime::covers(library, &thunderc_library::num_entries))
    return {&library->signature, 1};
  return {library->entries, library->num_entries};
}

const char *LoadedLibrary::nameOf(const thunderc_signature &entry) {
  return runtime::covers(&entry, &thunderc_signature::name) ? entry.name
                                                            : "main";
}

std::span<const thunderc_value> LoadedLibrary::state() const {
  if (!runtime::covers(library, &thunderc_library::num_state))
    return {};
  return {library->state, library->num_state};
}

void LoadedLibrary::openWeights(const std::string &path, bool verifies) {
  thunderc_weights *weights = nullptr;
  thunderc_context context = {.size = sizeof(context),
                              .flags = verifies ? 0U : THUNDERC_SKIP_CHECKSUM};
  if (library->open_weights(path.empty() ? nullptr : path.c_str(), &weights,
                            &context) != THUNDERC_OK)
    throw std::runtime_error(context.message);
  opened = {weights, library->close_weights};
}

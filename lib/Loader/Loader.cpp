//===- Loader.cpp - Opening a compiled library ----------------------------===//

#include "thunderc/Loader/Loader.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace thunderc;

/// Returns the file's inode. dlopen would crash on a file that is cut short.
static ino_t inspect(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    throw std::system_error(errno, std::generic_category(), path);
  struct stat status = {};
  Elf64_Ehdr header = {};
  bool isElf = fstat(file, &status) == 0 &&
               read(file, &header, sizeof(header)) == sizeof(header) &&
               memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  close(file);
  if (!isElf)
    throw std::runtime_error(path + ": not a shared library");
  // The section headers come last.
  if (header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) >
      static_cast<size_t>(status.st_size))
    throw std::runtime_error(path + ": the file is cut short");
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
  if (!library)
    throw std::runtime_error(
        path + ": not written by thunderc, or by one with another C interface");
}

const thunderc_library *LoadedLibrary::api(uint32_t version) const {
  auto get = reinterpret_cast<decltype(&thunderc_get_library)>(
      dlsym(handle.get(), "thunderc_get_library"));
  return get ? get(version) : nullptr;
}

void LoadedLibrary::openWeights(const std::string &path) {
  if (library->size <= offsetof(thunderc_library, close_weights)) {
    if (path.empty())
      return;
    throw std::runtime_error(path +
                             ": this library is older than external weights");
  }
  thunderc_weights *weights = nullptr;
  thunderc_context context = {.size = sizeof(context)};
  if (library->open_weights(path.empty() ? nullptr : path.c_str(), &weights,
                            &context) != THUNDERC_OK)
    throw std::runtime_error(context.message);
  opened = {weights, library->close_weights};
}

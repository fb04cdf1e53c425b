//===- Blas.cpp - cuBLAS, once for all libraries of a process -------------===//

#include "Blas.h"

#include <cstdlib>
#include <link.h>
#include <mutex>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

namespace {
/// On the heap, for as long as some library points to it.
struct Shared {
  int libraries;
  Blas gpus[maxGpus];
};

/// An ELF note, by which other libraries find this one's pointer. A symbol that
/// the loader unifies would keep the first library from ever being unloaded.
struct Note {
  Elf64_Nhdr header;
  char name[12];
  /// From this field to the pointer.
  int32_t offset;
};
} // namespace

[[gnu::used]] static Shared *shared asm("thunderc_rt_blas");
extern "C" [[gnu::visibility("hidden")]] const Note thunderc_rt_blas_note;

// The third number is the version of Shared's layout.
asm(R"(
  .pushsection .note.thunderc.blas, "a", @note
  .balign 4
thunderc_rt_blas_note:
  .long 9, 4, 1
  .asciz "thunderc"
  .balign 4
  .long thunderc_rt_blas - .
  .popsection
)");

static Shared *findIn(const dl_phdr_info &object) {
  for (const Elf64_Phdr &segment :
       std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE)
      continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number.
    auto *notes = reinterpret_cast<char *>(object.dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(Note) <= segment.p_memsz;
         at += alignof(Note)) {
      if (memcmp(notes + at, &thunderc_rt_blas_note, offsetof(Note, offset)) !=
          0)
        continue;
      int32_t &offset = reinterpret_cast<Note *>(notes + at)->offset;
      if (Shared *found = *reinterpret_cast<Shared **>(
              reinterpret_cast<char *>(&offset) + offset))
        return found;
    }
  }
  return nullptr;
}

/// Does `work` under the one lock that all libraries can reach: the recursive
/// one with which the loader guards its list. None is unmapped meanwhile.
template <typename Work>
static void exclusively(Work work) {
  dl_iterate_phdr(
      [](dl_phdr_info *, size_t, void *data) {
        (*static_cast<Work *>(data))();
        return 1;
      },
      &work);
}

static Shared *join(Call &call) {
  Shared *found = nullptr;
  exclusively([&] {
    dl_iterate_phdr(
        [](dl_phdr_info *object, size_t, void *data) -> int {
          return (*static_cast<Shared **>(data) = findIn(*object)) != nullptr;
        },
        static_cast<void *>(&found));
    if (!found)
      found = allocateOnHost<Shared>(call, 1);
    if (found && !shared)
      ++(shared = found)->libraries;
  });
  return found;
}

void cuda::leaveBlas() {
  if (shared)
    exclusively([] {
      if (--shared->libraries == 0)
        free(shared);
      shared = nullptr;
    });
}

static bool start(Call &call, BlasHandle &blas, void *library) {
  const char *missing = nullptr;
#define BLAS_FUNCTION(name, suffix, ...)                                       \
  lookUp(blas.name, library, #name suffix, missing);
#include "Api.def"
  lookUp(blas.cublasGetStatusString, library, "cublasGetStatusString", missing);
  if (!missing)
    return blas.check(call, blas.cublasCreate(&blas.handle), "start cuBLAS");
  call.fail(THUNDERC_UNSUPPORTED_MACHINE, "cuBLAS is too old: it lacks %s",
            missing);
  return false;
}

/// One that is loaded already, such as PyTorch's, comes first. One that is
/// newer than the driver loads, but cannot start. If none will do, the first
/// one's reason is the call's.
static bool start(Call &call, BlasHandle &blas) {
  static constexpr const char *names[] = {"libcublas.so.13", "libcublas.so.12",
                                          "/usr/local/cuda/lib64/libcublas.so"};
  for (int mode : {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY})
    for (const char *name : names)
      if (void *library = dlopen(name, mode);
          library && start(call, blas, library)) {
        call.status = THUNDERC_OK;
        return true;
      }
  call.fail(THUNDERC_UNSUPPORTED_MACHINE,
            "this library needs cuBLAS, but libcublas.so.13 and "
            "libcublas.so.12 are not on the library path");
  return false;
}

Blas *Blas::open(Call &call, int ordinal) {
  Shared *all = join(call);
  if (!all)
    return nullptr;
  Blas &blas = all->gpus[ordinal];
  {
    std::lock_guard lock(blas.mutex);
    if (blas.users > 0) {
      ++blas.users;
      return &blas;
    }
  }
  // Not under the lock: dlopen would wait for a library that is being unloaded,
  // whose `close` waits for the lock.
  BlasHandle own = {};
  if (!start(call, own))
    return nullptr;
  std::lock_guard lock(blas.mutex);
  if (blas.users++ > 0)
    own.cublasDestroy(own.handle);
  else
    static_cast<BlasHandle &>(blas) = own;
  return &blas;
}

void Blas::close() {
  std::lock_guard lock(mutex);
  if (--users > 0)
    return;
  workspaces.clear();
  cublasDestroy(handle);
}

bool BlasHandle::check(Call &call, int status, const char *action) const {
  if (status != 0)
    call.fail(status == blasOutOfMemory ? THUNDERC_OUT_OF_MEMORY
                                        : THUNDERC_DEVICE_ERROR,
              "cannot %s: %s", action, cublasGetStatusString(status));
  return status == 0;
}

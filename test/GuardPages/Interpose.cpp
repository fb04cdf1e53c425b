//===- Interpose.cpp - A rehearsal before each call -----------------------===//
//
// Whoever opens a library asks dlsym for thunderc_get_library. This dlsym first
// changes the library's table, so it serves any client as it is.
//
//===----------------------------------------------------------------------===//

#include "Rehearsal.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <ffi.h>
#include <list>
#include <mutex>
#include <set>
#include <sys/mman.h>
#include <unistd.h>

using namespace thunderc::guard;

static std::recursive_mutex mutex;

/// scripts/guard-pages reads a line for each call: empty, or its fault.
static void record(const std::string &fault) {
  const char *path = getenv("GUARD_PAGES_LOG");
  if (FILE *log = path ? fopen(path, "a") : nullptr) {
    fprintf(log, "%s\n", fault.c_str());
    fclose(log);
  }
}

static thunderc_status guardedCall(const thunderc_library &library,
                                   const thunderc_value *arguments,
                                   size_t numArguments, thunderc_value *results,
                                   size_t numResults,
                                   thunderc_context *context) {
  thunderc_context own = {.size = sizeof(own)};
  if (context)
    memcpy(&own, context, std::min(context->size, sizeof(own)));
  // The rehearsal has its own workspace and generator, and is not observed.
  own = {.size = sizeof(own),
         .threads = own.threads,
         .weights = own.weights,
         .entry = own.entry,
         .instance = own.instance,
         .operators = own.operators,
         .num_operators = own.num_operators};
  std::optional<std::string> fault;
  // A custom operator may call a library, and rehearsals cannot nest.
  static thread_local bool isRehearsing;
  if (!isRehearsing) {
    std::scoped_lock lock(mutex);
    isRehearsing = true;
    fault = rehearse(library, {arguments, numArguments}, own);
    isRehearsing = false;
  }
  if (fault)
    record(*fault);
  if (!fault || fault->empty())
    return library.call(arguments, numArguments, results, numResults, context);
  if (context)
    snprintf(context->message, sizeof(context->message), "guard pages: %s",
             fault->c_str());
  return THUNDERC_ASSERTION_FAILED;
}

using Call = decltype(thunderc_library::call);

/// `call` has no parameter that says which library is meant, so each library
/// needs a function of its own.
static Call makeCall(const thunderc_library *original) {
  static ffi_type *types[] = {&ffi_type_pointer, &ffi_type_uint64,
                              &ffi_type_pointer, &ffi_type_uint64,
                              &ffi_type_pointer};
  static ffi_cif interface;
  ffi_prep_cif(&interface, FFI_DEFAULT_ABI, std::size(types), &ffi_type_sint32,
               types);
  auto forward = [](ffi_cif *, void *status, void **given, void *library) {
    *static_cast<ffi_sarg *>(status) =
        guardedCall(*static_cast<const thunderc_library *>(library),
                    *static_cast<const thunderc_value **>(given[0]),
                    *static_cast<size_t *>(given[1]),
                    *static_cast<thunderc_value **>(given[2]),
                    *static_cast<size_t *>(given[3]),
                    *static_cast<thunderc_context **>(given[4]));
  };
  void *code = nullptr;
  void *closure = ffi_closure_alloc(sizeof(ffi_closure), &code);
  ffi_prep_closure_loc(static_cast<ffi_closure *>(closure), &interface, forward,
                       const_cast<thunderc_library *>(original), code);
  return reinterpret_cast<Call>(code);
}

static void guard(decltype(&thunderc_get_library) get) {
  static std::set<Call> ours;
  static std::list<thunderc_library> originals;
  auto *library = const_cast<thunderc_library *>(get(THUNDERC_ABI_VERSION));
  std::scoped_lock lock(mutex);
  // The stand-in for a GPU checks every access itself.
  if (!library || ours.contains(library->call) ||
      library->signature->device.type != THUNDERC_DEVICE_CPU)
    return;
  thunderc_library *original = &originals.emplace_back();
  memcpy(original, library, std::min(library->size, sizeof(*original)));
  char *field = reinterpret_cast<char *>(&library->call);
  mprotect(field - reinterpret_cast<uintptr_t>(field) % getpagesize(),
           getpagesize(), PROT_READ | PROT_WRITE);
  library->call = *ours.insert(makeCall(original)).first;
}

/// Under its own name it would be noexcept, which rules out a tail call.
[[gnu::visibility("default")]] void *findSymbol(void *handle,
                                                const char *name) asm("dlsym");

void *findSymbol(void *handle, const char *name) {
  static const auto next = reinterpret_cast<decltype(&findSymbol)>(
      dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  // A sanitizer looks up strcmp itself, with these handles, before that works.
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
      strcmp(name, "thunderc_get_library") == 0)
    if (void *get = next(handle, name))
      guard(reinterpret_cast<decltype(&thunderc_get_library)>(get));
  // What RTLD_NEXT means depends on the return address.
  [[clang::musttail]] return next(handle, name);
}

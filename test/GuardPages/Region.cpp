//===- Region.cpp - Memory between two guards -----------------------------===//

#include "Region.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>

using namespace thunderc::guard;

/// Far more than a page, because one row too many can lie far off.
static constexpr size_t guardBytes = 64 << 20;
static constexpr int accessible = PROT_READ | PROT_WRITE;

Region::Region(std::string name, size_t bytes, Side side, size_t alignment,
               size_t remainder)
    // All ones are a NaN in every floating-point type.
    : name(std::move(name)), poison(side == Side::Upper ? '\xff' : '\x3c') {
  size_t page = getpagesize();
  pageBytes = (bytes + alignment + page - 1) / page * page;
  void *mapping = mmap(nullptr, pageBytes + 2 * guardBytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pages = static_cast<char *>(mapping) + guardBytes;
  if (mapping == MAP_FAILED || mprotect(pages, pageBytes, accessible) != 0)
    throw std::system_error(errno, std::generic_category(), "guard pages");
  memset(pages, poison, pageBytes);
  begin = pages + remainder;
  if (side == Side::Upper)
    begin += (pageBytes - remainder - bytes) / alignment * alignment;
  end = begin + bytes;
}

Region::~Region() { munmap(pages - guardBytes, pageBytes + 2 * guardBytes); }

/// Takes the guards away, if the address is in one.
bool Region::forgive(char *address) {
  if (address < pages - guardBytes || address >= pages + pageBytes + guardBytes)
    return false;
  if (!touched)
    touched = address;
  mprotect(pages - guardBytes, pageBytes + 2 * guardBytes, accessible);
  return true;
}

std::string Region::trespass() const {
  auto describe = [&](const char *deed, const char *address) {
    return name + " has " + std::to_string(end - begin) + " bytes, and byte " +
           std::to_string(address - begin) + " was " + deed;
  };
  if (touched)
    return describe("touched", touched);
  for (auto [from, to] : {std::pair(pages, begin), {end, pages + pageBytes}})
    if (char *changed =
            std::find_if(from, to, [&](char byte) { return byte != poison; });
        changed != to)
      return describe("written", changed);
  return "";
}

std::string Region::watch(std::list<Region> &regions,
                          const std::function<void()> &work) {
  static std::list<Region> *watched;
  static struct sigaction previous;
  watched = &regions;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t *fault, void *) {
    for (Region &region : *watched)
      if (region.forgive(static_cast<char *>(fault->si_addr)))
        return;
    // The access is tried again, and ends the process in the usual way.
    sigaction(SIGSEGV, &previous, nullptr);
  };
  sigaction(SIGSEGV, &action, &previous);
  work();
  sigaction(SIGSEGV, &previous, nullptr);

  for (const Region &region : regions)
    if (std::string found = region.trespass(); !found.empty())
      return found;
  return "";
}

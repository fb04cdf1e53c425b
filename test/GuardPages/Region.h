//===- Region.h - Memory between two guards ---------------------*- C++ -*-===//

#ifndef THUNDERC_GUARDPAGES_REGION_H
#define THUNDERC_GUARDPAGES_REGION_H

#include <cstdint>
#include <functional>
#include <list>
#include <string>

namespace thunderc::guard {

/// The guard that a region touches. Pages are whole, so it cannot touch both.
enum class Side : uint8_t { Lower, Upper };

class Region {
public:
  /// The address is `remainder` more than a multiple of `alignment`. Every byte
  /// starts with a value that depends on the side.
  Region(std::string name, size_t bytes, Side side, size_t alignment,
         size_t remainder = 0);
  Region(const Region &) = delete;
  Region &operator=(const Region &) = delete;
  ~Region();

  char *data() const { return begin; }

  /// Runs `work`, which goes on after it has touched a guard. Returns what it
  /// did outside the regions, or "". One thread at a time may call this.
  static std::string watch(std::list<Region> &regions,
                           const std::function<void()> &work);

private:
  bool forgive(char *address);
  std::string trespass() const;

  std::string name;
  char poison;
  size_t pageBytes;
  char *pages, *begin, *end;
  /// An address in a guard that was read or written.
  char *volatile touched = nullptr;
};

} // namespace thunderc::guard

#endif // THUNDERC_GUARDPAGES_REGION_H

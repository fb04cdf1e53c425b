//===- Printable.cpp - Text that cannot drive a terminal ------------------===//

#include "thunderc/Loader/Printable.h"

#include <bit>
#include <cstdint>

static bool isHarmless(uint32_t code) {
  static constexpr uint32_t others[][2] = {
      {0, '\t' - 1},         {'\t' + 1, ' ' - 1}, {0x7f, 0x9f},
      {0x2028, 0x202e},      {0x2066, 0x2069},    {0xd800, 0xdfff},
      {0x110000, UINT32_MAX}};
  for (auto [first, last] : others)
    if (code >= first && code <= last)
      return false;
  return true;
}

/// The length of the first character, or 0 if it may not be shown.
static size_t harmlessLength(std::string_view text) {
  static constexpr uint32_t minOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  auto lead = static_cast<uint8_t>(text.front());
  size_t length = std::countl_one(lead);
  if (length == 0)
    return isHarmless(lead);
  if (length == 1 || length > 4 || length > text.size())
    return 0;
  uint32_t code = lead & (0x7f >> length);
  for (char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (next & 0x3f);
  }
  return code >= minOfLength[length] && isHarmless(code) ? length : 0;
}

std::string thunderc::printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    size_t length = harmlessLength(text);
    result += length ? text.substr(0, length) : "?";
    text.remove_prefix(length ? length : 1);
  }
  return result;
}

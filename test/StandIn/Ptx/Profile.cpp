//===- Profile.cpp - Counting memory transactions -------------------------===//

#include "Ptx/Profile.h"
#include "Ptx/Warp.h"

#include <algorithm>

using namespace standin;

static constexpr unsigned numBanks = 32, bankBytes = 4, sectorBytes = 32;

/// The different values of address / unit among some lanes.
static std::vector<uint64_t> distinct(const Profile::Addresses &addresses,
                                      Mask lanes, unsigned unit) {
  std::vector<uint64_t> units;
  for (; lanes; lanes &= lanes - 1)
    units.push_back(addresses[std::countr_zero(lanes)] / unit);
  std::ranges::sort(units);
  units.erase(std::ranges::unique(units).begin(), units.end());
  return units;
}

void Profile::add(const Instruction &instruction, Space space, bool isLoad,
                  const Addresses &addresses, Mask lanes, unsigned bytes) {
  Counts &total = counts[{instruction.line, space, isLoad}];
  ++total.executions;
  if (space == Space::Global) {
    total.transactions += distinct(addresses, lanes, sectorBytes).size();
    total.needed +=
        (distinct(addresses, lanes, bytes).size() * bytes + sectorBytes - 1) /
        sectorBytes;
    return;
  }
  // Accesses of 8 bytes go a half of the warp at a time, and those of 16 a
  // quarter. Only lanes of one such phase conflict.
  unsigned unit = std::max(bytes, bankBytes);
  unsigned phaseLanes = numBanks * bankBytes / unit;
  for (unsigned first = 0; first < warpSize; first += phaseLanes) {
    Mask phase = lanes & ~Mask(0) >> (warpSize - phaseLanes) << first;
    std::array<unsigned, numBanks> requests{};
    for (uint64_t index : distinct(addresses, phase, unit))
      ++requests[index % phaseLanes];
    total.transactions += std::ranges::max(requests);
    total.needed += phase != 0;
  }
}

void Profile::print(std::ostream &out, const Launch &launch) const {
  uint64_t warps =
      volume(launch.grid) * ((volume(launch.block) + warpSize - 1) / warpSize);
  for (const auto &[key, total] : counts) {
    auto [line, space, isLoad] = key;
    out << launch.kernel.name << '\t' << line << '\t'
        << (space == Space::Shared ? "shared" : "global") << '\t'
        << (isLoad ? "load" : "store") << '\t' << warps << '\t'
        << total.executions << '\t' << total.transactions << '\t'
        << total.needed << '\t' << launch.module.lines[line - 1] << '\n';
  }
}

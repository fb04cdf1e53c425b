//===- Profile.h - Counting memory transactions -----------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_PROFILE_H
#define THUNDERC_STANDIN_PTX_PROFILE_H

#include "Ptx/Module.h"

#include <ostream>

namespace standin {

/// For each load and store of a launch, the transactions that a GPU would make
/// and the fewest that could move as many bytes. Those of shared memory are
/// passes over the banks, and those of global memory are 32-byte sectors.
class Profile {
public:
  using Addresses = std::array<uint64_t, 32>;

  void add(const Instruction &instruction, Space space, bool isLoad,
           const Addresses &addresses, uint32_t lanes, unsigned bytes);
  /// Writes a line for each instruction. docs/testing.md has the columns.
  void print(std::ostream &out, const Launch &launch) const;

private:
  struct Counts {
    uint64_t executions = 0, transactions = 0, needed = 0;
  };

  /// By line, space, and whether it loads.
  std::map<std::tuple<unsigned, Space, bool>, Counts> counts;
};

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_PROFILE_H

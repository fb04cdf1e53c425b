//===- Module.h - Decoded PTX, and launching it -----------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_MODULE_H
#define THUNDERC_STANDIN_PTX_MODULE_H

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace standin {

struct Warp;

/// An index into a warp's registers. Immediates have registers too, so that
/// there is one kind of operand.
using Register = uint32_t;

/// The registers that every kernel starts with. A triple is x, y and z.
enum FixedRegister : Register {
  Always,
  Sink,
  Carry,
  LaneId,
  /// The address of dynamic shared memory.
  DynamicShared,
  ThreadId,
  BlockSize = ThreadId + 3,
  BlockId = BlockSize + 3,
  GridSize = BlockId + 3,
  NumFixedRegisters = GridSize + 3,
};

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

/// One step of a warp. A PTX statement decodes to one or several.
struct Instruction {
  using Handler = void (*)(Warp &, const Instruction &);

  Handler run;
  /// Results, then inputs.
  std::array<Register, 6> operands{};
  /// An offset from an address, or a label.
  int64_t immediate = 0;
  /// One of <cfenv>'s.
  int rounding = 0;
  Space space = Space::Generic;
  uint8_t vectorLength = 1;
  Register guard = Always;
  bool guardIsNegated = false;
  unsigned line = 0;
};

/// A variable outside global memory. Each has a slot of addresses to itself.
struct Variable {
  static constexpr int slotBits = 20;
  /// Added to the address of a variable, this makes it generic.
  static constexpr uint64_t genericWindow = uint64_t(1) << 47;
  /// A matrix descriptor keeps an address modulo this. Shared variables do not
  /// overlap even then.
  static constexpr uint64_t sharedWindow = 1 << 18;

  std::string name;
  Space space;
  uint64_t address, size;
  /// Where it is among the bytes of its space.
  uint64_t offset;
  /// Whether the launch gives its size.
  bool isDynamic = false;
};

using Dim3 = std::array<unsigned, 3>;

inline uint64_t volume(Dim3 size) {
  return uint64_t(size[0]) * size[1] * size[2];
}

/// An entry, with the functions that it calls inlined.
struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  /// For each label, an index into `code`.
  std::vector<unsigned> labels;
  /// The operands of instructions that have too many to hold.
  std::vector<std::vector<Register>> registerLists;
  Register numRegisters = NumFixedRegisters;
  std::map<uint64_t, Register> constants = {{1, Always}};
  /// The parameters come first, and dynamic shared memory last.
  std::vector<Variable> variables;
  std::map<Space, uint64_t> bytesOf = {
      {Space::Shared, 0}, {Space::Local, 0}, {Space::Parameter, 0}};
  uint64_t maxThreads = 1024;
  /// Zeros where any size will do.
  Dim3 requiredBlock{};
  bool hasBarriers = false;
};

struct Module {
  /// Faults on anything that it does not understand.
  Module(std::string ptx, int device);
  Module(const Module &) = delete;
  ~Module();

  std::string ptx;
  /// Those of `ptx`, without their indentation.
  std::vector<std::string_view> lines;
  int device;
  /// As in 80 for sm_80.
  unsigned arch = 0;
  /// As for sm_90a, which runs on no later device.
  bool isArchSpecific = false;
  std::map<std::string, Kernel, std::less<>> kernels;
  /// The addresses of .global and .const variables.
  std::map<std::string, uint64_t, std::less<>> globals;
};

/// The order in which blocks, the warps of a block and the lanes of a warp go.
enum class Order { Forward, Backward, Shuffled };

struct Launch {
  uint64_t sizeOf(const Variable &variable) const {
    return variable.isDynamic ? dynamicSharedBytes : variable.size;
  }
  uint64_t sharedBytes() const {
    return kernel.bytesOf.at(Space::Shared) + dynamicSharedBytes;
  }

  const Module &module;
  const Kernel &kernel;
  Dim3 grid, block;
  unsigned dynamicSharedBytes;
  /// Whether it may start before the kernel ahead of it has ended.
  bool startsEarly;
  std::vector<uint8_t> parameters;
  Order order;
  unsigned seed;
};

/// A fault names the kernel, the thread and the line of PTX.
void execute(const Launch &launch);

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_MODULE_H

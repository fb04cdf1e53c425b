//===- Statement.h - Decoding one statement ---------------------*- C++ -*-===//
//
// A decoder takes the modifiers that it understands, and emits instructions.
// Modifiers such as .ftz and .sat become instructions of their own, so each
// operation is written once. A modifier that nobody takes is an error.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_STANDIN_PTX_STATEMENT_H
#define THUNDERC_STANDIN_PTX_STATEMENT_H

#include "Ptx/Warp.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <string_view>

namespace standin {

struct Type {
  enum Kind { Predicate, Bits, Unsigned, Signed, Float, BFloat };

  static std::optional<Type> parse(std::string_view name);
  bool isFloat() const { return kind >= Float; }

  Kind kind;
  unsigned bits;
  /// 2 for a packed pair.
  unsigned count = 1;
};

struct Operand {
  /// Several for `{a, b}` and `p|q`. For a label, its index.
  std::vector<Register> registers;
  /// Of an address.
  int64_t offset = 0;
};

class Statement {
public:
  Statement(const Module &module, Kernel &kernel,
            std::vector<Register> &scratchPool, unsigned line)
      : module(module), kernel(kernel), line(line), scratchPool(scratchPool) {}

  /// Emits the statement whose opcode is as in "ld.global.b32".
  void decode(std::string_view opcode);

  bool take(std::string_view modifier);
  /// Takes the first of the modifiers that is there, and returns its index.
  std::optional<unsigned>
  takeOneOf(std::initializer_list<std::string_view> names);
  /// Takes the leftmost type.
  Type takeType();
  /// Takes the leftmost modifier.
  std::string_view takeNext();
  /// Faults if the module's target is older than `arch`.
  void requireTarget(unsigned arch) const;

  const Operand &operand(unsigned index) const;
  Register operator[](unsigned index) const {
    return operand(index).registers[0];
  }
  /// The value of an operand that has to be a number.
  uint64_t immediate(unsigned index) const;
  /// Adds each operand to the kernel's register lists, and returns where.
  unsigned listOperands();
  Register constant(uint64_t value);
  /// A register that lives to the end of the statement.
  Register scratch();

  Instruction &emit(Instruction::Handler run,
                    const std::vector<Register> &registers);
  /// Emits with the statement's own operands.
  Instruction &emit(Instruction::Handler run);
  /// Emits with a scratch register as the result, and returns that.
  Register compute(Instruction::Handler run, std::vector<Register> inputs,
                   int rounding = 0);

  [[noreturn]] void unsupported() const;

  const Module &module;
  Kernel &kernel;
  unsigned line;
  Register guard = Always;
  bool guardIsNegated = false;
  std::vector<Operand> operands;

private:
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Register> &scratchPool;
  unsigned scratchInUse = 0;
};

using Decoders = std::map<std::string_view, std::function<void(Statement &)>>;

/// Those for any type come first; then the last type of a statement chooses.
const Decoders &accessDecoders(), &controlDecoders(), &matrixDecoders(),
    &moveDecoders();
const Decoders &floatDecoders(), &integerDecoders();

/// Decoders with a file to themselves.
void decodeAsyncCopy(Statement &s), decodeWarpGroupProduct(Statement &s);

template <typename T>
T fromBits(uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>)
    return bits & 1;
  else if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<double>(bits);
  else
    return static_cast<T>(bits);
}

template <typename T>
uint64_t toBits(T value) {
  // A GPU's single-precision results have one NaN.
  if constexpr (std::is_same_v<T, float>)
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<uint64_t>(value);
  else
    return static_cast<uint64_t>(value);
}

/// The handler that applies a lambda to inputs of the given types. It computes
/// inactive lanes too, which vectorises, so the lambda must never trap.
template <typename... Inputs, typename Lambda>
Instruction::Handler lanewise(Lambda) {
  return [](Warp &warp, const Instruction &instruction) {
    [&]<size_t... Index>(std::index_sequence<Index...>) {
      const Lanes *inputs[] = {
          &warp.registers[instruction.operands[Index + 1]]...};
      Lanes results;
#pragma clang loop interleave_count(1) unroll(disable)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        results[lane] =
            toBits(Lambda()(fromBits<Inputs>((*inputs[Index])[lane])...));
      warp.write(instruction.operands[0], results);
    }(std::index_sequence_for<Inputs...>());
  };
}

/// The same for `Arity` inputs of one type.
template <typename T, unsigned Arity, typename Lambda>
Instruction::Handler uniform(Lambda lambda) {
  return [&]<size_t... Index>(std::index_sequence<Index...>) {
    return lanewise<decltype(void(Index), T())...>(lambda);
  }(std::make_index_sequence<Arity>());
}

/// Calls `choose` with a value of the integer type that is as wide as `type`.
template <typename Choose>
auto withInteger(Type type, Choose choose) {
  bool isSigned = type.kind == Type::Signed;
  switch (type.bits * type.count) {
  case 16:
    return isSigned ? choose(int16_t()) : choose(uint16_t());
  case 32:
    return isSigned ? choose(int32_t()) : choose(uint32_t());
  case 64:
    return isSigned ? choose(int64_t()) : choose(uint64_t());
  default:
    return isSigned ? choose(int8_t()) : choose(uint8_t());
  }
}

/// Handlers that several decoders use.
Instruction::Handler copy(), extractBits(), insertBits(), branch(),
    exitThread(), gatherLanes();

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_STATEMENT_H

//===- Access.cpp - Loads, stores and atomics -----------------------------===//

#include "Half.h"
#include "Ptx/Accessor.h"

using namespace standin;
using Handler = Instruction::Handler;
using Kind = RaceDetector::Kind;

template <typename T>
static T read(const uint8_t *data) {
  T value;
  memcpy(&value, data, sizeof value);
  return value;
}

template <typename T>
static void write(uint8_t *data, T value) {
  memcpy(data, &value, sizeof value);
}

template <typename T>
static void load(Warp &warp, const Instruction &instruction) {
  Accessor accessor(warp, instruction, Kind::Read,
                    sizeof(T) * instruction.vectorLength, warp.active);
  warp.forEachLane([&](unsigned lane) {
    const uint8_t *data = accessor[lane];
    for (unsigned index = 0; index < instruction.vectorLength; ++index)
      warp.registers[instruction.operands[index + 1]][lane] =
          toBits(read<T>(data + index * sizeof(T)));
  });
}

template <typename T>
static void store(Warp &warp, const Instruction &instruction) {
  Accessor accessor(warp, instruction, Kind::Write,
                    sizeof(T) * instruction.vectorLength, warp.active);
  warp.forEachLane([&](unsigned lane) {
    uint8_t *data = accessor[lane];
    for (unsigned index = 0; index < instruction.vectorLength; ++index)
      write<T>(data + index * sizeof(T),
               warp.registers[instruction.operands[index + 1]][lane]);
  });
}

/// The operands are the address, the result, and the two inputs of `Update`.
template <typename T, typename Update>
static Handler atomic(Update) {
  return [](Warp &warp, const Instruction &instruction) {
    Accessor accessor(warp, instruction, Kind::Atomic, sizeof(T), warp.active);
    warp.forEachLane([&](unsigned lane) {
      auto operand = [&](unsigned index) -> uint64_t & {
        return warp.registers[instruction.operands[index]][lane];
      };
      uint8_t *data = accessor[lane];
      T old = read<T>(data);
      write<T>(data,
               Update()(old, fromBits<T>(operand(2)), fromBits<T>(operand(3))));
      operand(1) = toBits(old);
    });
  };
}

template <typename Format>
static Handler addHalves(Type type) {
  static constexpr auto add = [](uint16_t a, uint16_t b,
                                 uint16_t = 0) -> uint32_t {
    return Format::narrow(Format::widen(a) + Format::widen(b));
  };
  return type.count == 1 ? atomic<uint16_t>(add)
                         : atomic<uint32_t>([](auto a, auto b, auto) {
                             return add(a >> 16, b >> 16) << 16 | add(a, b);
                           });
}

static Handler chooseFloatAtomic(Statement &s, Type type, Space space) {
  static constexpr auto add = [](auto a, auto b, auto) { return a + b; };
  static constexpr auto flush = [](float a) {
    return std::fpclassify(a) == FP_SUBNORMAL ? a * 0 : a;
  };
  if (!s.take("add"))
    return nullptr;
  if (s.take("noftz"))
    return type.kind == Type::BFloat ? addHalves<BFloat>(type)
                                     : addHalves<Half>(type);
  if (type.bits == 64)
    return atomic<double>(add);
  // On global memory this one flushes subnormals, unasked.
  return space == Space::Shared ? atomic<float>(add)
                                : atomic<float>([](auto a, auto b, auto) {
                                    return flush(flush(a) + flush(b));
                                  });
}

template <typename T>
static Handler chooseIntegerAtomic(Statement &s) {
  const std::pair<const char *, Handler> handlers[] = {
      {"add", atomic<T>([](uint64_t a, T b, T) { return a + b; })},
      {"inc", atomic<T>([](T a, T b, T) { return a >= b ? 0 : a + 1; })},
      {"min", atomic<T>([](T a, T b, T) { return std::min(a, b); })},
      {"max", atomic<T>([](T a, T b, T) { return std::max(a, b); })},
      {"and", atomic<T>([](T a, T b, T) { return a & b; })},
      {"or", atomic<T>([](T a, T b, T) { return a | b; })},
      {"xor", atomic<T>([](T a, T b, T) { return a ^ b; })},
      {"exch", atomic<T>([](T, T b, T) { return b; })},
      {"cas", atomic<T>([](T a, T b, T c) { return a == b ? c : a; })}};
  for (auto [name, handler] : handlers)
    if (s.take(name))
      return handler;
  return nullptr;
}

Space standin::takeSpace(Statement &s) {
  constexpr Space spaces[] = {Space::Global, Space::Global, Space::Shared,
                              Space::Shared, Space::Local,  Space::Parameter};
  auto index = s.takeOneOf(
      {"global", "const", "shared", "shared::cta", "local", "param"});
  return index ? spaces[*index] : Space::Generic;
}

/// One thread runs at a time and nothing is cached, so these change nothing.
static void takeOrdering(Statement &s) {
  while (s.takeOneOf({"weak", "volatile", "relaxed", "acquire", "release",
                      "acq_rel", "sc", "cta", "gpu", "gl", "sys", "nc", "ca",
                      "cg", "cs", "lu", "cv", "wb", "wt"})) {
  }
  s.takeOneOf({"L1::no_allocate", "L1::evict_first", "L1::evict_last",
               "L1::evict_normal", "L1::evict_unchanged"});
  s.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

Instruction &standin::emitAccess(Statement &s, Handler run, Space space,
                                 const Operand &address,
                                 std::vector<Register> values) {
  takeOrdering(s);
  values.insert(values.begin(), address.registers[0]);
  Instruction &instruction = s.emit(run, values);
  instruction.space = space;
  instruction.immediate = address.offset;
  return instruction;
}

template <bool IsLoad>
static void decodeTransfer(Statement &s) {
  const auto &values = s.operand(IsLoad ? 0 : 1).registers;
  Type type = s.takeType();
  if (values.size() * type.bits > 128 ||
      (values.size() > 1 && !s.take(concat('v', values.size()))))
    s.unsupported();
  Handler run = withInteger(type, []<typename T>(T) -> Handler {
    return IsLoad ? load<T> : store<T>;
  });
  emitAccess(s, run, takeSpace(s), s.operand(IsLoad ? 1 : 0), values)
      .vectorLength = values.size();
}

template <bool HasResult>
static void decodeAtomic(Statement &s) {
  Type type = s.takeType();
  Space space = takeSpace(s);
  Handler run = type.isFloat() ? chooseFloatAtomic(s, type, space)
                               : withInteger(type, [&]<typename T>(T) {
                                   return chooseIntegerAtomic<T>(s);
                                 });
  emitAccess(
      s, run, space, s.operand(HasResult),
      {HasResult ? s[0] : Sink, s[HasResult + 1], s[s.operands.size() - 1]});
}

static void decodeAddressConversion(Statement &s) {
  s.takeType();
  uint64_t window = takeSpace(s) == Space::Global ? 0 : Variable::genericWindow;
  s.emit(uniform<uint64_t, 2>(std::plus()),
         {s[0], s[1], s.constant(s.take("to") ? -window : window)});
}

static void decodeFence(Statement &s) {
  if (!s.take("proxy"))
    return takeOrdering(s);
  s.requireTarget(90);
  if (!s.take("async"))
    s.unsupported();
  s.take("shared::cta");
  s.emit([](Warp &warp, const Instruction &) {
    warp.block.races.fenceProxy(warp.firstThread);
  });
}

/// Any address may be prefetched.
static void decodePrefetch(Statement &s) {
  takeSpace(s);
  if (!s.takeOneOf({"L1", "L2", "L2::evict_last", "L2::evict_normal"}))
    s.unsupported();
}

const Decoders &standin::accessDecoders() {
  static const auto &decoders = *new Decoders{{"ld", decodeTransfer<true>},
                                              {"st", decodeTransfer<false>},
                                              {"atom", decodeAtomic<true>},
                                              {"red", decodeAtomic<false>},
                                              {"cvta", decodeAddressConversion},
                                              {"membar", takeOrdering},
                                              {"fence", decodeFence},
                                              {"prefetch", decodePrefetch},
                                              {"cp", decodeAsyncCopy}};
  return decoders;
}

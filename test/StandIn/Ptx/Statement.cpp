//===- Statement.cpp - Decoding one statement -----------------------------===//

#include "Ptx/Statement.h"

#include <algorithm>

using namespace standin;

std::optional<Type> Type::parse(std::string_view name) {
  static const auto &types = *new auto([] {
    std::map<std::string, Type, std::less<>> types = {
        {"pred", {Predicate, 1}},   {"f16", {Float, 16}},
        {"f16x2", {Float, 16, 2}},  {"f32", {Float, 32}},
        {"f64", {Float, 64}},       {"bf16", {BFloat, 16}},
        {"bf16x2", {BFloat, 16, 2}}};
    for (unsigned bits : {8, 16, 32, 64})
      for (auto [letter, kind] :
           {std::pair('b', Bits), {'u', Unsigned}, {'s', Signed}})
        types[concat(letter, bits)] = {kind, bits};
    return types;
  }());
  auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

void Statement::decode(std::string_view text) {
  opcode = text;
  for (size_t dot; (dot = text.rfind('.')) != text.npos;
       text = text.substr(0, dot))
    modifiers.insert(modifiers.begin(), text.substr(dot + 1));
  auto type = modifiers.empty() ? std::nullopt : Type::parse(modifiers.back());
  for (const Decoders *decoders :
       {&moveDecoders(), &accessDecoders(), &controlDecoders(),
        &matrixDecoders(),
        type && type->isFloat() ? &floatDecoders() : &integerDecoders()})
    if (auto found = decoders->find(text); found != decoders->end()) {
      found->second(*this);
      if (modifiers.empty())
        return;
      break;
    }
  unsupported();
}

bool Statement::take(std::string_view modifier) {
  return std::erase(modifiers, modifier);
}

std::optional<unsigned>
Statement::takeOneOf(std::initializer_list<std::string_view> names) {
  const auto *found =
      std::ranges::find_if(names, [&](auto name) { return take(name); });
  return found == names.end() ? std::nullopt
                              : std::optional<unsigned>(found - names.begin());
}

Type Statement::takeType() {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end();
       ++modifier)
    if (auto type = Type::parse(*modifier)) {
      modifiers.erase(modifier);
      return *type;
    }
  unsupported();
}

std::string_view Statement::takeNext() {
  if (modifiers.empty())
    unsupported();
  std::string_view modifier = modifiers.front();
  modifiers.erase(modifiers.begin());
  return modifier;
}

void Statement::requireTarget(unsigned arch) const {
  if (module.arch < arch)
    fault(Status::InvalidPtx, opcode, " needs .target sm_", arch);
}

const Operand &Statement::operand(unsigned index) const {
  if (index >= operands.size())
    fault(Status::InvalidPtx, "too few operands for ", opcode);
  return operands[index];
}

uint64_t Statement::immediate(unsigned index) const {
  for (auto [value, holder] : kernel.constants)
    if (holder == (*this)[index])
      return value;
  fault(Status::InvalidPtx, "operand ", index + 1, " of ", opcode,
        " is not a number");
}

unsigned Statement::listOperands() {
  for (const Operand &operand : operands)
    kernel.registerLists.push_back(operand.registers);
  return kernel.registerLists.size() - operands.size();
}

Register Statement::constant(uint64_t value) {
  auto [entry, isNew] =
      kernel.constants.try_emplace(value, kernel.numRegisters);
  kernel.numRegisters += isNew;
  return entry->second;
}

Register Statement::scratch() {
  if (scratchInUse == scratchPool.size())
    scratchPool.push_back(kernel.numRegisters++);
  return scratchPool[scratchInUse++];
}

Instruction &Statement::emit(Instruction::Handler run,
                             const std::vector<Register> &registers) {
  Instruction instruction{.run = run,
                          .guard = guard,
                          .guardIsNegated = guardIsNegated,
                          .line = line};
  if (!run || registers.size() > instruction.operands.size())
    unsupported();
  std::ranges::copy(registers, instruction.operands.begin());
  return kernel.code.emplace_back(instruction);
}

Instruction &Statement::emit(Instruction::Handler run) {
  std::vector<Register> registers;
  for (const Operand &operand : operands) {
    if (operand.registers.size() != 1)
      unsupported();
    registers.push_back(operand.registers[0]);
  }
  return emit(run, registers);
}

Register Statement::compute(Instruction::Handler run,
                            std::vector<Register> inputs, int rounding) {
  inputs.insert(inputs.begin(), scratch());
  emit(run, inputs).rounding = rounding;
  return inputs[0];
}

void Statement::unsupported() const {
  fault(Status::InvalidPtx, "unknown instruction ", opcode);
}

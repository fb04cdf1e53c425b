//===- Body.cpp - Decoding the body of a kernel ---------------------------===//

#include "Ptx/Syntax.h"

#include <algorithm>
#include <ranges>
#include <utility>

using namespace standin;

namespace {
/// What a name stands for: a register, or else an address.
struct Symbol {
  std::optional<Register> index;
  uint64_t address = 0;
};

struct Scope {
  std::map<std::string_view, Symbol> symbols;
  /// The prefixes of declarations such as `%r<9>`. A member of such a family
  /// gets a register when it is first used.
  std::vector<std::string_view> families;
};

/// One inlined copy of a function.
struct Frame {
  std::string_view name;
  const Frame *caller;
  std::vector<Scope> scopes{1};
  std::map<std::string_view, Register> labels;
  std::map<std::string_view, Operand> branchTables;
};

class Builder {
public:
  Builder(const Module &module, const Outline &outline, Cursor &cursor)
      : module(module), outline(outline), cursor(cursor) {}
  Kernel build(std::string_view name);

private:
  uint64_t addVariable(const Declaration &declaration, Space space);
  Register labelOf(std::string_view name);
  Symbol lookUp(std::string_view name);

  void parseLaunchBounds();
  void parseBody();
  void parseBlock();
  void parseRegisters();
  void parseLabel(std::string_view name);
  void parseStatement();
  void inlineCall(Statement &statement);
  Register parseValue(Statement &statement);
  Operand parseOperand(Statement &statement);

  const Module &module;
  const Outline &outline;
  Cursor &cursor;
  Kernel kernel;
  Frame *frame = nullptr;
  std::vector<Register> scratchPool;
  std::map<std::string_view, uint64_t> sharedAddresses;
  /// Where the last shared variable ends within the shared window.
  uint64_t sharedEnd = 0;
  /// All unsized shared arrays are one, which follows the other variables.
  std::optional<Declaration> dynamicShared;
};
} // namespace

static constexpr unsigned unplaced = ~0u;
/// The label to which `ret` jumps.
static constexpr std::string_view endLabel = "end of function";

uint64_t Builder::addVariable(const Declaration &declaration, Space space) {
  constexpr uint64_t slot = uint64_t(1) << Variable::slotBits;
  uint64_t alignment = std::max<uint64_t>(declaration.alignment, 1);
  auto roundUp = [](uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
  };
  // It is no more aligned than it asks to be.
  uint64_t place = alignment;
  if (space == Space::Shared) {
    place += roundUp(sharedEnd, 2 * alignment);
    sharedEnd = place + declaration.size;
  }
  uint64_t address =
      (kernel.variables.size() + 1) * slot + Variable::sharedWindow + place;
  uint64_t &end = kernel.bytesOf[space], offset = roundUp(end, alignment);
  kernel.variables.push_back({std::string(declaration.name), space, address,
                              declaration.size, offset, declaration.isUnsized});
  end = offset + declaration.size;
  return address;
}

Register Builder::labelOf(std::string_view name) {
  auto [entry, isNew] = frame->labels.try_emplace(name, kernel.labels.size());
  if (isNew)
    kernel.labels.push_back(unplaced);
  return entry->second;
}

static std::optional<Register> specialRegister(std::string_view name) {
  if (name == "_")
    return Sink;
  if (name == "%laneid")
    return LaneId;
  for (auto [prefix, first] : {std::pair("%tid.", ThreadId),
                               {"%ntid.", BlockSize},
                               {"%ctaid.", BlockId},
                               {"%nctaid.", GridSize}})
    if (name.substr(0, name.size() - 1) == prefix && name.back() >= 'x' &&
        name.back() <= 'z')
      return first + (name.back() - 'x');
  return std::nullopt;
}

Symbol Builder::lookUp(std::string_view name) {
  std::string_view family =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (Scope &scope : std::views::reverse(frame->scopes)) {
    if (auto found = scope.symbols.find(name); found != scope.symbols.end())
      return found->second;
    if (std::ranges::count(scope.families, family))
      return scope.symbols[name] = {kernel.numRegisters++};
  }
  if (auto index = specialRegister(name))
    return {index};
  if (auto found = module.globals.find(name); found != module.globals.end())
    return {.address = found->second};
  auto found = outline.sharedVariables.find(name);
  if (found == outline.sharedVariables.end())
    fault(Status::InvalidPtx, "unknown name ", name);
  if (found->second.isUnsized) {
    if (!dynamicShared || dynamicShared->alignment < found->second.alignment)
      dynamicShared = found->second;
    return {DynamicShared};
  }
  if (!sharedAddresses.contains(name))
    sharedAddresses[name] = addVariable(found->second, Space::Shared);
  return {.address = sharedAddresses[name]};
}

Register Builder::parseValue(Statement &statement) {
  if (cursor.atNumber())
    return statement.constant(cursor.number());
  Symbol symbol = lookUp(cursor.next());
  return symbol.index ? *symbol.index : statement.constant(symbol.address);
}

Operand Builder::parseOperand(Statement &statement) {
  Operand operand;
  auto parseElement = [&] {
    operand.registers.push_back(parseValue(statement));
  };
  if (cursor.accept("{")) {
    do
      parseElement();
    while (cursor.accept(","));
    cursor.expect("}");
  } else if (cursor.accept("[")) {
    parseElement();
    if (cursor.accept("+"))
      operand.offset = cursor.number();
    cursor.expect("]");
  } else if (auto table = frame->branchTables.find(cursor.peek());
             table != frame->branchTables.end()) {
    cursor.next();
    return table->second;
  } else {
    do
      parseElement();
    while (cursor.accept("|"));
  }
  return operand;
}

void Builder::inlineCall(Statement &statement) {
  std::vector<Symbol> arguments;
  auto parseArgument = [&] { arguments.push_back(lookUp(cursor.next())); };
  if (cursor.accept("(")) {
    cursor.list(")", parseArgument);
    cursor.expect(",");
  }
  Frame callee{.name = cursor.next(), .caller = frame};
  if (cursor.accept(",")) {
    cursor.expect("(");
    cursor.list(")", parseArgument);
  }

  auto found = outline.functions.find(callee.name);
  if (found == outline.functions.end())
    fault(Status::InvalidPtx, "call of ", callee.name,
          ", which is not defined");
  for (const Frame *caller = frame; caller; caller = caller->caller)
    if (caller->name == callee.name)
      fault(Status::InvalidPtx, "recursive call of ", callee.name);
  std::vector<Declaration> formals = found->second.results;
  std::ranges::copy(found->second.parameters, std::back_inserter(formals));
  if (formals.size() != arguments.size() || statement.guard != Always)
    fault(Status::InvalidPtx, "unknown form of call");
  for (size_t index = 0; index < formals.size(); ++index)
    callee.scopes[0].symbols[formals[index].name] = arguments[index];

  Cursor after = std::exchange(cursor, found->second.body);
  Frame *caller = std::exchange(frame, &callee);
  parseBody();
  frame = caller;
  cursor = after;
}

void Builder::parseStatement() {
  Statement statement(module, kernel, scratchPool, cursor.line());
  if (cursor.accept("@")) {
    statement.guardIsNegated = cursor.accept("!");
    statement.guard = parseValue(statement);
  }
  std::string_view opcode = cursor.next(),
                   name = opcode.substr(0, opcode.find('.'));
  if (cursor.accept(":"))
    return parseLabel(opcode);

  if (name == "call") {
    inlineCall(statement);
  } else if (name == "ret" || name == "bra") {
    statement.emit(branch(), {}).immediate =
        labelOf(name == "ret" ? endLabel : cursor.next());
  } else {
    if (cursor.peek() != ";")
      do
        statement.operands.push_back(parseOperand(statement));
      while (cursor.accept(","));
    statement.decode(opcode);
  }
  cursor.expect(";");
}

void Builder::parseLabel(std::string_view name) {
  if (cursor.accept(".branchtargets")) {
    cursor.list(";", [&] {
      frame->branchTables[name].registers.push_back(labelOf(cursor.next()));
    });
    return;
  }
  Register label = labelOf(name);
  if (std::exchange(kernel.labels[label], kernel.code.size()) != unplaced)
    fault(Status::InvalidPtx, "label ", name, " is defined twice");
}

void Builder::parseRegisters() {
  Scope &scope = frame->scopes.back();
  cursor.next();
  cursor.list(";", [&] {
    std::string_view name = cursor.next();
    if (cursor.accept("<")) {
      cursor.skipPast(">");
      scope.families.push_back(name);
    } else {
      scope.symbols[name] = {kernel.numRegisters++};
    }
  });
}

void Builder::parseBlock() {
  frame->scopes.emplace_back();
  while (!cursor.accept("}")) {
    std::string_view first = cursor.peek();
    if (cursor.accept("{")) {
      parseBlock();
    } else if (cursor.accept(".reg")) {
      parseRegisters();
    } else if (cursor.accept(".pragma")) {
      cursor.skipPast(";");
    } else if (cursor.accept(".shared") || cursor.accept(".local") ||
               cursor.accept(".param")) {
      Declaration declaration = cursor.declaration();
      frame->scopes.back().symbols[declaration.name] = {
          .address = addVariable(
              declaration, first == ".shared" ? Space::Shared : Space::Local)};
      cursor.expect(";");
    } else {
      parseStatement();
    }
  }
  frame->scopes.pop_back();
}

void Builder::parseBody() {
  cursor.expect("{");
  parseBlock();
  Register end = labelOf(endLabel);
  kernel.labels[end] = kernel.code.size();
  for (auto [name, label] : frame->labels)
    if (kernel.labels[label] == unplaced)
      fault(Status::InvalidPtx, "unknown label ", name);
}

void Builder::parseLaunchBounds() {
  while (cursor.peek() != "{") {
    std::string_view directive = cursor.next();
    Dim3 size = {1, 1, 1};
    unsigned axis = 0;
    do
      size[axis++] = cursor.number();
    while (axis < 3 && cursor.accept(","));
    if (directive == ".maxntid")
      kernel.maxThreads = std::min(kernel.maxThreads, volume(size));
    else if (directive == ".reqntid")
      kernel.requiredBlock = size;
    else if (directive != ".minnctapersm" && directive != ".maxnreg")
      fault(Status::InvalidPtx, "unknown directive ", directive);
  }
}

Kernel Builder::build(std::string_view name) {
  const Function &function = outline.functions.at(name);
  Frame entry{.name = name, .caller = nullptr};
  frame = &entry;
  kernel.name = name;
  for (const Declaration &parameter : function.parameters)
    entry.scopes[0].symbols[parameter.name] = {
        .address = addVariable(parameter, Space::Parameter)};
  cursor = function.body;
  parseLaunchBounds();
  parseBody();
  kernel.code.push_back({exitThread()});

  cursor = function.body;
  for (auto [space, kind, limit] :
       {std::tuple(Space::Shared, "static shared memory", 48u << 10),
        {Space::Local, "local memory", 512u << 10},
        {Space::Parameter, "parameters", 4u << 10}})
    if (kernel.bytesOf[space] > limit)
      fault(Status::InvalidPtx, kernel.bytesOf[space], " bytes of ", kind,
            ", where the limit is ", limit);
  if (dynamicShared)
    addVariable(*dynamicShared, Space::Shared);
  return std::move(kernel);
}

Kernel standin::buildKernel(const Module &module, const Outline &outline,
                            std::string_view name, Cursor &cursor) {
  return Builder(module, outline, cursor).build(name);
}

//===- Syntax.cpp - Tokens, declarations and modules ----------------------===//

#include "Ptx/Syntax.h"

#include <algorithm>
#include <charconv>

using namespace standin;

std::vector<Token> standin::tokenize(std::string_view ptx) {
  auto isInWord = [](char c) {
    return isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  };
  std::vector<Token> tokens;
  unsigned line = 1;
  for (size_t length; !ptx.empty(); ptx.remove_prefix(length)) {
    length = 1;
    if (ptx.starts_with("//")) {
      length = std::min(ptx.find('\n'), ptx.size());
    } else if (isspace(ptx[0])) {
      line += ptx[0] == '\n';
    } else {
      while (isInWord(ptx[0]) && length < ptx.size())
        if (ptx.substr(length).starts_with("::"))
          length += 2;
        else if (isInWord(ptx[length]))
          ++length;
        else
          break;
      tokens.push_back({ptx.substr(0, length), line});
    }
  }
  tokens.push_back({"", line});
  return tokens;
}

std::string_view Cursor::next() {
  if (peek().empty())
    fault(Status::InvalidPtx, "unexpected end");
  return token++->text;
}

bool Cursor::accept(std::string_view text) {
  if (peek() != text)
    return false;
  ++token;
  return true;
}

void Cursor::expect(std::string_view text) {
  if (!accept(text))
    fault(Status::InvalidPtx, "expected '", text, "' before '", peek(), "'");
}

void Cursor::skipPast(std::string_view text) {
  while (next() != text) {
  }
}

bool Cursor::atNumber() const {
  return peek() == "-" || (!peek().empty() && isdigit(peek()[0]));
}

uint64_t Cursor::number() {
  if (accept("-"))
    return -number();
  std::string_view text = next(), digits = text;
  bool isHex = text.starts_with("0x") || text.starts_with("0f") ||
               text.starts_with("0d");
  digits.remove_prefix(isHex ? 2 : 0);
  digits.remove_suffix(digits.ends_with('U'));
  uint64_t value = 0;
  auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), value, isHex ? 16 : 10);
  if (end != digits.end() || error != std::errc())
    fault(Status::InvalidPtx, "'", text, "' is not a number");
  return value;
}

Declaration Cursor::declaration() {
  Declaration result;
  while (peek().starts_with('.')) {
    if (accept(".ptr")) {
      // What follows is about the pointee.
      accept(".global");
      if (accept(".align"))
        number();
    } else if (accept(".align")) {
      result.alignment = number();
    } else if (auto type = Type::parse(peek().substr(1))) {
      result.elementBytes = type->bits * type->count / 8;
      next();
    } else {
      fault(Status::InvalidPtx, "unknown attribute ", peek());
    }
  }
  result.name = next();
  result.size = result.elementBytes;
  result.alignment = std::max(result.alignment, result.elementBytes);
  for (; accept("["); expect("]")) {
    result.isUnsized = peek() == "]";
    result.size *= result.isUnsized ? 0 : number();
  }
  return result;
}

static void parseGlobal(Cursor &cursor, Module &module) {
  Declaration declaration = cursor.declaration();
  uint64_t address = allocate(module.device, declaration.size);
  module.globals.emplace(declaration.name, address);
  memset(access(module.device, address, declaration.size), 0, declaration.size);
  auto parseElement = [&] {
    uint64_t value = cursor.number(), bytes = declaration.elementBytes;
    memcpy(access(module.device, address, bytes), &value, bytes);
    address += bytes;
  };
  if (cursor.accept("=")) {
    if (cursor.accept("{"))
      cursor.list("}", parseElement);
    else
      parseElement();
  }
  cursor.expect(";");
}

static std::vector<Declaration> parseParameters(Cursor &cursor) {
  std::vector<Declaration> parameters;
  if (cursor.accept("("))
    cursor.list(")", [&] {
      cursor.expect(".param");
      parameters.push_back(cursor.declaration());
    });
  return parameters;
}

static void parseFunction(Cursor &cursor, Outline &outline, bool isEntry) {
  auto results = parseParameters(cursor);
  std::string_view name = cursor.next();
  auto parameters = parseParameters(cursor);
  cursor.accept(".noreturn");
  if (cursor.accept(";"))
    return;
  outline.functions.emplace(name,
                            Function{isEntry, results, parameters, cursor});
  cursor.skipPast("{");
  for (int depth = 1; depth;) {
    std::string_view text = cursor.next();
    depth += (text == "{") - (text == "}");
  }
}

static Outline parseOutline(Cursor &cursor, Module &module) {
  Outline outline;
  while (!cursor.peek().empty()) {
    std::string_view directive = cursor.next();
    if (directive == ".version" || directive == ".address_size") {
      cursor.next();
    } else if (directive == ".target") {
      std::string_view target = cursor.next();
      std::from_chars(target.begin() + target.find('_') + 1, target.end(),
                      module.arch);
      module.isArchSpecific = target.ends_with('a');
    } else if (directive == ".global" || directive == ".const") {
      parseGlobal(cursor, module);
    } else if (directive == ".shared") {
      Declaration declaration = cursor.declaration();
      outline.sharedVariables[declaration.name] = declaration;
      cursor.expect(";");
    } else if (directive == ".entry" || directive == ".func") {
      parseFunction(cursor, outline, directive == ".entry");
    } else if (directive != ".visible" && directive != ".weak" &&
               directive != ".extern") {
      fault(Status::InvalidPtx, "unknown directive ", directive);
    }
  }
  return outline;
}

Module::Module(std::string text, int device)
    : ptx(std::move(text)), device(device) {
  for (std::string_view rest = ptx; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    lines.push_back(
        line.substr(std::min(line.find_first_not_of(" \t"), line.size())));
  }
  std::vector<Token> tokens = tokenize(ptx);
  Cursor cursor(tokens.data());
  std::string kernel;
  try {
    Outline outline = parseOutline(cursor, *this);
    for (const auto &[name, function] : outline.functions)
      if (function.isEntry) {
        kernel = concat("kernel ", name, ", ");
        kernels.emplace(name, buildKernel(*this, outline, name, cursor));
      }
  } catch (Error &error) {
    error.message += concat("\n  in ", kernel, "PTX line ", cursor.line());
    throw;
  }
}

Module::~Module() {
  for (const auto &[name, address] : globals)
    deallocate(address);
}

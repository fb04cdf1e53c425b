//===- Header.cpp - Typed functions for C and C++ -------------------------===//
//
// Each function spells out every value, so the library still checks the call: a
// header that is out of date gives a message, not a write out of bounds.
//
//===----------------------------------------------------------------------===//

#include "Output/Header.h"
#include "Output/HeaderText.h"

#include "thunderc/Driver/Driver.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Strides.h"
#include "thunderc/Target/Descriptor.h"
#include "thunderc/Target/Link.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::formatv;
using Kind = Tree::Kind;

std::string thunderc::toIdentifier(StringRef text) {
  // C++ reserves the names with two underscores in a row.
  std::string name;
  for (char c : text)
    if (llvm::isAlnum(c))
      name += c;
    else if (!name.empty() && name.back() != '_')
      name += '_';
  return StringRef(name).rtrim('_').str();
}

static std::string stringLiteral(StringRef text) {
  std::string literal = "\"";
  for (unsigned char c : text)
    if (llvm::isAlnum(static_cast<char>(c)) || c == '_' || c == '.' || c == ' ')
      literal += static_cast<char>(c);
    else
      literal += formatv("\\{0}{1}{2}", c >> 6, c >> 3 & 7, c & 7);
  return literal + '"';
}

static std::string realLiteral(double value) {
  if (std::isnan(value))
    return "NAN";
  if (std::isinf(value))
    return value < 0 ? "-HUGE_VAL" : "HUGE_VAL";
  return formatv("{0}", llvm::format("%.16e", value));
}

/// C has no 16-bit floats, and C++ does not have C's complex numbers.
static std::string elementType(DType dtype) {
  if (dtype == DType::Bool)
    return "bool";
  if (is(dtype, Inexact) && computeType(dtype) == dtype)
    return realType(dtype) == DType::F32 ? "float" : "double";
  return formatv("{0}int{1}_t",
                 is(dtype, Integers) && info(dtype).isSigned ? "" : "u",
                 info(dtype).bytes * 8);
}

namespace {
struct NumberKind {
  llvm::StringLiteral type, kind;
  SmallVector<llvm::StringLiteral, 2> members;
};

/// Writes the macros and the function for one entry.
class EntryWriter {
public:
  /// `suffix` is empty, or sets the entry apart from others: `_decode`.
  EntryWriter(Operation *entry, StringRef name, std::string suffix, bool isCuda)
      : signature(normalize(Signature::of(entry))), sizes(SizeTable::of(entry)),
        name(name), suffix(std::move(suffix)), isCuda(isCuda) {}

  /// Reports what no function can do.
  mlir::LogicalResult check(mlir::Location location) const;
  std::string write(bool isOneOfSeveral);
  /// For the state's initializer: a function for each tensor.
  std::string writeAccessors();

private:
  std::string declare(const llvm::Twine &type, StringRef role, StringRef hint);
  void set(size_t value, StringRef member, const llvm::Twine &text) {
    body += formatv("  values[{0}].{1} = {2};\n", value, member, text);
  }
  std::string spell(const Expr &expr, StringRef type) const;
  std::string describe(StringRef parameter, const Slot &slot,
                       const Exprs &strides);
  void takeOwned(size_t value, const Slot &slot, StringRef hint);
  void passTensor(size_t value, const Slot &slot, StringRef role,
                  StringRef hint);
  void passNumber(size_t value, DType dtype, StringRef hint);
  void passConstant(size_t value, const Tree::Constant &constant);
  void passArgument(size_t value, const Tree &tree, const std::string &path);
  void takeResults(const Tree &tree, size_t first);

  Signature signature;
  SizeTable sizes;
  StringRef name;
  std::string suffix;
  bool isCuda;
  /// The parameter for each of the arguments' symbols, if a tensor names any.
  SmallVector<std::string> symbols;
  unsigned numNumbers = 0;
  /// Arguments, results and items of collections all lie in one array.
  size_t numValues = 0;
  llvm::StringSet<> names;
  llvm::DenseSet<unsigned> taken;
  std::string parameters, legend, macros, constants, body, epilogue;
};
} // namespace

static NumberKind numberKindOf(DType dtype) {
  if (dtype == DType::Bool)
    return {"bool", "THUNDERC_BOOL", {"as.integer"}};
  if (is(dtype, Integers))
    return {"int64_t", "THUNDERC_INT", {"as.integer"}};
  if (is(dtype, Floats))
    return {"double", "THUNDERC_FLOAT", {"as.real"}};
  return {"double", "THUNDERC_COMPLEX", {"as.parts[0]", "as.parts[1]"}};
}

/// An identifier that is not among `taken`, to which it is added.
static std::string newIdentifier(const llvm::Twine &text,
                                 llvm::StringSet<> &taken) {
  constexpr size_t maxLength = 200;
  std::string stem = toIdentifier(StringRef(text.str()).take_front(maxLength)),
              name = stem;
  for (int copy = 2; !taken.insert(name).second; ++copy)
    name = formatv("{0}_{1}", stem, copy);
  return name;
}

/// Adds a parameter. Its role keeps its name from being a keyword or a macro.
std::string EntryWriter::declare(const llvm::Twine &type, StringRef role,
                                 StringRef hint) {
  std::string parameter = newIdentifier(role + "_" + hint, names);
  parameters += formatv("\n    {0}{1},", type, parameter);
  return parameter;
}

/// In C, computing with that type of integer.
std::string EntryWriter::spell(const Expr &expr, StringRef type) const {
  auto atom = [&](const Atom &factor) -> std::string {
    static constexpr const char *functions[] = {"floordiv", "mod", "min",
                                                "max"};
    if (factor.isVariable())
      return formatv("({0})({1})", type, symbols[*sizes.find(factor.id)]);
    return formatv("({0}){1}_{2}((int64_t)({3}), (int64_t)({4}))", type, name,
                   functions[llvm::to_underlying(factor.kind) -
                             llvm::to_underlying(AtomKind::FloorDiv)],
                   spell(factor.lhs, type), spell(factor.rhs, type));
  };
  SmallVector<std::string> terms;
  auto number = [&](int64_t value) {
    return (value < 0 ? "(" + type.str() + ")" : "") + std::to_string(value);
  };
  for (const Term &term : expr.terms())
    terms.push_back(
        (term.coefficient == 1 ? "" : number(term.coefficient) + " * ") +
        llvm::join(llvm::map_range(term.factors, atom), " * "));
  if (terms.empty() || expr.constantTerm() != 0)
    terms.push_back(number(expr.constantTerm()));
  return llvm::join(terms, " + ");
}

static bool isSizedByData(const Slot &slot) {
  return llvm::any_of(llvm::concat<const Expr>(slot.sizes, slot.strides),
                      [](const Expr &size) { return dependsOnData(size); });
}

/// Adds a tensor to the legend, and gives it a macro for its length. Returns
/// its sizes and strides, for an array.
std::string EntryWriter::describe(StringRef parameter, const Slot &slot,
                                  const Exprs &strides) {
  auto list = [](const Exprs &exprs, auto print) {
    return llvm::join(llvm::map_range(exprs, print), ", ");
  };
  // A symbol's name may be any text, and this goes into a comment.
  auto named = [&](const Expr &expr) {
    return llvm::join(llvm::split(sizes.spell(expr), '*'), " * ");
  };
  Layout layout{slot.sizes, strides};
  Expr count = product(slot.sizes);
  bool isComplex = is(slot.dtype, Complexes);
  legend += formatv("     {0}: {1}[{2}]{3}{4}\n", parameter,
                    info(slot.dtype).torchName, list(slot.sizes, named),
                    count == 0 || layout.isContiguous()
                        ? ""
                        : " with strides [" + list(strides, named) + "]",
                    isComplex                               ? ", as pairs"
                    : computeType(slot.dtype) != slot.dtype ? ", as bits"
                                                            : "");
  if (isSizedByData(slot))
    return "";
  Expr length = (layout.isDense() ? count : layout.span() * min(count, 1)) *
                (isComplex ? 2 : 1);
  macros +=
      formatv("#define {0}_LENGTH{1}_{2}{3}\n", name, suffix, parameter,
              length.isConstant() ? " " + length.str()
                                  : "(" + llvm::join(symbols, ", ") + ") (" +
                                        spell(length, "int64_t") + ")");
  // Unsigned, so that an absurd size wraps around and is refused.
  auto computed = [&](const Expr &expr) {
    return expr.isConstant() ? expr.str()
                             : "(int64_t)(" + spell(expr, "uint64_t") + ")";
  };
  return list(slot.sizes, computed) + ", " + list(strides, computed);
}

void EntryWriter::passTensor(size_t value, const Slot &slot, StringRef role,
                             StringRef hint) {
  // A view is copied to the caller's memory, so any layout will do for it.
  Exprs strides = slot.viewOf ? contiguousStrides(slot.sizes) : slot.strides;
  bool isRead = role == "in";
  std::string parameter = declare(
      (isRead ? "const " : "") + elementType(slot.dtype) + " *", role, hint);
  std::string layout = describe(parameter, slot, strides);
  if (!slot.sizes.empty())
    constants += formatv("  {0}const int64_t layout{1}[] = {{{2}};\n",
                         symbols.empty() ? "static " : "", value, layout);
  thunderc_dtype dtype = describeDType(slot.dtype);
  body += formatv(
      "  {0}_describe(&values[{1}], {2}, {3}, {4}, {5}, {6}{7});\n", name,
      value, parameter, +dtype.code, +dtype.bits, slot.sizes.size(),
      slot.sizes.empty() ? "NULL" : formatv("layout{0}", value).str(),
      isCuda ? ", gpu" : "");
  if (isRead)
    set(value, "flags", "THUNDERC_READ_ONLY");
}

/// The caller cannot know its size, so the library allocates it.
void EntryWriter::takeOwned(size_t value, const Slot &slot, StringRef hint) {
  std::string parameter = declare("thunderc_value *", "out", hint);
  describe(parameter, slot, slot.strides);
  legend += formatv(
      "       Its size depends on data. Pass it to {0}_release.\n", name);
  epilogue += formatv("  *{0} = values[{1}];\n  {0}->base = NULL;\n  "
                      "values[{1}].kind = THUNDERC_NONE;\n",
                      parameter, value);
}

void EntryWriter::passNumber(size_t value, DType dtype, StringRef hint) {
  auto [type, kind, members] = numberKindOf(dtype);
  set(value, "kind", kind);
  if (auto size = sizes.numbers.find(numNumbers++);
      !symbols.empty() && size != sizes.numbers.end())
    return set(value, "as.integer",
               "(int64_t)(" + spell(size->second, "uint64_t") + ")");
  for (auto [part, member] : llvm::zip(std::array{"", "_imag"}, members))
    set(value, member, declare(type + " ", "in", (hint + part).str()));
}

void EntryWriter::passConstant(size_t value, const Tree::Constant &constant) {
  if (const auto *flag = std::get_if<bool>(&constant)) {
    set(value, "kind", "THUNDERC_BOOL");
    set(value, "as.integer", *flag ? "1" : "0");
  } else if (const auto *integer = std::get_if<int64_t>(&constant)) {
    set(value, "kind", "THUNDERC_INT");
    set(value, "as.integer",
        *integer == INT64_MIN ? "INT64_MIN" : std::to_string(*integer));
  } else if (const auto *real = std::get_if<double>(&constant)) {
    set(value, "kind", "THUNDERC_FLOAT");
    set(value, "as.real", realLiteral(*real));
  } else if (const auto *text = std::get_if<std::string>(&constant)) {
    set(value, "kind", "THUNDERC_STRING");
    set(value, "as.string.data", stringLiteral(*text));
    set(value, "as.string.size", llvm::Twine(text->size()));
  }
}

void EntryWriter::passArgument(size_t value, const Tree &tree,
                               const std::string &path) {
  static constexpr std::pair<Kind, llvm::StringLiteral> collections[] = {
      {Kind::Tuple, "THUNDERC_TUPLE"},
      {Kind::List, "THUNDERC_LIST"},
      {Kind::Dict, "THUNDERC_DICT"},
      {Kind::Slice, "THUNDERC_SLICE"}};
  if (tree.kind == Kind::Tensor) {
    const Slot &slot = signature.slots[tree.slot];
    passTensor(value, slot, slot.written ? "inout" : "in", path);
  } else if (tree.kind == Kind::Number) {
    passNumber(value, signature.slots[tree.slot].dtype, path);
  } else if (tree.kind == Kind::Constant) {
    passConstant(value, tree.constant);
  } else if (tree.kind == Kind::Complex) {
    set(value, "kind", "THUNDERC_COMPLEX");
    for (auto [member, item] :
         llvm::zip(numberKindOf(DType::C128).members, tree.items))
      if (const auto *part = std::get_if<double>(&item.constant))
        set(value, member, realLiteral(*part));
  }
  if (tree.traits & Tree::RequiresGrad)
    body += formatv("  values[{0}].flags |= THUNDERC_REQUIRES_GRAD;\n", value);

  const auto *collection = llvm::find_if(
      collections, [&](auto row) { return row.first == tree.kind; });
  if (collection == std::end(collections))
    return;
  size_t first = std::exchange(numValues, numValues + tree.items.size());
  set(value, "kind", collection->second);
  set(value, "as.collection.items", "values + " + llvm::Twine(first));
  set(value, "as.collection.count", llvm::Twine(tree.items.size()));
  for (auto [index, item] : llvm::enumerate(tree.items)) {
    bool isKeyed = tree.kind == Kind::Dict;
    passArgument(first + index, item,
                 isKeyed             ? path + "_" + item.name
                 : item.name.empty() ? path + "_" + std::to_string(index)
                                     : item.name);
    if (isKeyed)
      set(first + index, "name", stringLiteral(item.name));
  }
}

/// In the order in which the trace returns them, each once.
void EntryWriter::takeResults(const Tree &tree, size_t first) {
  for (const Tree &item : tree.items)
    takeResults(item, first);
  if (!tree.hasSlot() || !taken.insert(tree.slot).second)
    return;
  const Slot &slot = signature.slots[tree.slot];
  size_t value = first + tree.slot - signature.numArgumentSlots;
  std::string hint =
      tree.name.empty() ? std::to_string(taken.size() - 1) : tree.name;
  if (tree.kind == Kind::Tensor)
    return isSizedByData(slot) ? takeOwned(value, slot, hint)
                               : passTensor(value, slot, "out", hint);
  auto [type, kind, members] = numberKindOf(slot.dtype);
  for (auto [part, member] : llvm::zip(std::array{"", "_imag"}, members))
    epilogue += formatv("  if (status == THUNDERC_OK && {0})\n"
                        "    *{0} = values[{1}].{2}{3};\n",
                        declare(type + " *", "out", hint + part), value, member,
                        slot.dtype == DType::Bool ? " != 0" : "");
}

std::string EntryWriter::write(bool isOneOfSeveral) {
  bool takesInstance = !signature.state.empty();
  auto isSymbolic = [](const Slot &slot) {
    return !isSizedByData(slot) &&
           !llvm::all_of(llvm::concat<const Expr>(slot.sizes, slot.strides),
                         std::mem_fn(&Expr::isConstant));
  };
  if (llvm::any_of(signature.slots, isSymbolic))
    for (const SizeTable::Symbol &symbol : sizes.symbols)
      if (symbol.atom.id < firstDataSymbol)
        symbols.push_back(declare("int64_t ", "size", symbol.name));
  const std::vector<Tree> &arguments = signature.arguments.items;
  size_t numResults = signature.slots.size() - signature.numArgumentSlots;
  numValues = arguments.size() + numResults;
  for (auto [index, tree] : llvm::enumerate(arguments))
    passArgument(index, tree,
                 tree.name.empty() ? std::to_string(index) : tree.name);
  takeResults(signature.results, arguments.size());
  // The library allocates a result that is only the base of views.
  if (taken.size() < numResults)
    epilogue += formatv("  library->release(values + {0}, {1});\n",
                        arguments.size(), numResults);
  if (isCuda) {
    parameters += "\n    int32_t gpu,";
    legend += "     gpu: the one whose memory holds the tensors, or -1 for the "
              "host's memory\n";
  }
  if (takesInstance) {
    parameters += "\n    thunderc_instance *instance,";
    legend +=
        "     instance: whose state to use, or NULL for the library's own\n";
  }

  std::string call = formatv("library->call(values, {0}, values + {0}, {1}, ",
                             arguments.size(), numResults);
  if (takesInstance || isOneOfSeveral) {
    constants += formatv(
        "  thunderc_context own = {0}_begin(context, {1}, {2});\n", name,
        stringLiteral(signature.name), takesInstance ? "instance" : "NULL");
    call = formatv("{0}_end({1}&own), &own, context)", name, call);
  } else {
    call += "context)";
  }
  return formatv(header_text::entry, name, entryName(name), suffix, macros,
                 legend, parameters, constants, std::max<size_t>(numValues, 1),
                 body, call, epilogue);
}

std::string EntryWriter::writeAccessors() {
  std::string text;
  for (const Tree &tree : signature.results.items) {
    if (tree.name.empty())
      continue;
    const Slot &slot = signature.slots[tree.slot];
    std::string tensor = newIdentifier("state_" + tree.name, names);
    legend = macros = "";
    std::string layout = describe(tensor, slot, slot.strides);
    text += formatv(header_text::accessor, name, tensor, macros,
                    StringRef(legend).trim(), elementType(slot.dtype),
                    slot.sizes.empty() ? "0" : layout, stringLiteral(tree.name),
                    +describeDType(slot.dtype).bits, slot.sizes.size());
  }
  return text;
}

mlir::LogicalResult EntryWriter::check(mlir::Location location) const {
  for (const Slot &slot : signature.slots)
    if (isSizedByData(slot) && slot.viewOf >= signature.numArgumentSlots)
      return mlir::emitError(
                 location,
                 "--header cannot return a view of another result if its size "
                 "depends on data; clone it, or use --name and call through ")
             << entryName(name);
  return mlir::success();
}

mlir::LogicalResult thunderc::makeHeader(mlir::ModuleOp module, StringRef name,
                                         bool isCuda, std::string &text) {
  SmallVector<Operation *> entries = entriesOf(module);
  std::string state, functions;
  if (Signature::of(entries.back()).isMeasurer())
    entries.pop_back();
  if (entries.size() > 1 && Signature::of(entries.back()).isInitializer())
    state =
        formatv(header_text::state, name, entryName(name)).str() +
        EntryWriter(entries.pop_back_val(), name, "", isCuda).writeAccessors();
  llvm::StringSet<> suffixes;
  bool hasSymbols = false;
  for (Operation *entry : entries) {
    std::string suffix =
        entries.size() == 1
            ? ""
            : newIdentifier("call_" + Signature::of(entry).name, suffixes)
                  .substr(strlen("call"));
    EntryWriter writer(entry, name, suffix, isCuda);
    if (failed(writer.check(entry->getLoc())))
      return mlir::failure();
    functions += writer.write(entries.size() > 1);
    hasSymbols |= !SizeTable::of(entry).empty();
  }
  text = formatv(
      header_text::file, name, entryName(name), isCuda ? ", int32_t gpu" : "",
      isCuda ? header_text::onGpu : header_text::onHost,
      hasSymbols ? formatv(header_text::sizes, name, entryName(name)).str()
                 : "",
      functions, state);
  return mlir::success();
}

//===- Header.cpp - A typed function for C and C++ ------------------------===//
//
// The function spells out every value, so the library still checks the call: a
// header that is out of date gives a message, not a write out of bounds.
//
//===----------------------------------------------------------------------===//

#include "Output/Header.h"

#include "thunderc/Driver/Driver.h"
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
  if (is(dtype, Inexact) && !isHalf(dtype))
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

class HeaderWriter {
public:
  HeaderWriter(Signature signature, StringRef name, bool isCuda)
      : signature(std::move(signature)), name(name), isCuda(isCuda) {}

  std::string write();

private:
  std::string declare(const llvm::Twine &type, StringRef role, StringRef hint);
  void set(size_t value, StringRef member, const llvm::Twine &text) {
    body += formatv("  values[{0}].{1} = {2};\n", value, member, text);
  }
  void passTensor(size_t value, const Slot &slot, StringRef role,
                  StringRef hint);
  void passNumber(size_t value, DType dtype, StringRef hint);
  void passConstant(size_t value, const Tree::Constant &constant);
  void passArgument(size_t value, const Tree &tree, const std::string &path);
  void takeResults(const Tree &tree, size_t first);

  Signature signature;
  StringRef name;
  bool isCuda;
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

/// Adds a parameter. Its role keeps its name from being a keyword or a macro.
std::string HeaderWriter::declare(const llvm::Twine &type, StringRef role,
                                  StringRef hint) {
  constexpr size_t longestName = 200;
  std::string stem = toIdentifier(
                  (role + "_" + hint.take_front(longestName)).str()),
              parameter = stem;
  for (int copy = 2; !names.insert(parameter).second; ++copy)
    parameter = formatv("{0}_{1}", stem, copy);
  parameters += formatv("\n    {0}{1},", type, parameter);
  return parameter;
}

void HeaderWriter::passTensor(size_t value, const Slot &slot, StringRef role,
                              StringRef hint) {
  // A view is copied to the caller's memory, so any layout will do for it.
  Exprs strides = slot.viewOf ? contiguousStrides(slot.sizes) : slot.strides;
  Layout layout{slot.sizes, strides};
  bool isRead = role == "in", isComplex = is(slot.dtype, Complexes);
  std::string parameter = declare(
      (isRead ? "const " : "") + elementType(slot.dtype) + " *", role, hint);
  bool isEmpty = product(slot.sizes) == 0;
  bool isRowMajor = isEmpty || layout.isContiguous();
  legend += formatv("     {0}: {1}{2}{3}{4}\n", parameter,
                    info(slot.dtype).torchName, str(slot.sizes),
                    isRowMajor ? "" : " with strides " + str(layout.strides),
                    isComplex            ? ", as pairs"
                    : isHalf(slot.dtype) ? ", as bits"
                                         : "");
  macros += formatv("#define {0}_LENGTH_{1} {2}\n", name, parameter,
                    isEmpty ? 0 : layout.span().hint() * (isComplex ? 2 : 1));

  if (!slot.sizes.empty())
    constants += formatv("  static const int64_t layout{0}[] = {{{1}, {2}};\n",
                         value, StringRef(str(slot.sizes)).trim("[]"),
                         StringRef(str(strides)).trim("[]"));
  thunderc_dtype dtype = describeDType(slot.dtype);
  body += formatv(
      "  {0}_describe(&values[{1}], {2}, {3}, {4}, {5}, {6}{7});\n", name,
      value, parameter, +dtype.code, +dtype.bits, slot.sizes.size(),
      slot.sizes.empty() ? "NULL" : formatv("layout{0}", value).str(),
      isCuda ? ", gpu" : "");
  if (isRead)
    set(value, "flags", "THUNDERC_READ_ONLY");
}

void HeaderWriter::passNumber(size_t value, DType dtype, StringRef hint) {
  auto [type, kind, members] = numberKindOf(dtype);
  set(value, "kind", kind);
  for (auto [part, member] : llvm::zip(std::array{"", "_imag"}, members))
    set(value, member, declare(type + " ", "in", (hint + part).str()));
}

void HeaderWriter::passConstant(size_t value, const Tree::Constant &constant) {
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

void HeaderWriter::passArgument(size_t value, const Tree &tree,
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
void HeaderWriter::takeResults(const Tree &tree, size_t first) {
  for (const Tree &item : tree.items)
    takeResults(item, first);
  if (tree.kind > Kind::Number || !taken.insert(tree.slot).second)
    return;
  const Slot &slot = signature.slots[tree.slot];
  size_t value = first + tree.slot - signature.numArgumentSlots;
  std::string hint =
      tree.name.empty() ? std::to_string(taken.size() - 1) : tree.name;
  if (tree.kind == Kind::Tensor)
    return passTensor(value, slot, "out", hint);
  auto [type, kind, members] = numberKindOf(slot.dtype);
  for (auto [part, member] : llvm::zip(std::array{"", "_imag"}, members))
    epilogue += formatv("  if (status == THUNDERC_OK && {0})\n"
                        "    *{0} = values[{1}].{2}{3};\n",
                        declare(type + " *", "out", hint + part), value, member,
                        slot.dtype == DType::Bool ? " != 0" : "");
}

static constexpr char headerFormat[] =
    R"(/* Written by thunderc. It goes with the output of the same command. */

#ifndef THUNDERC_HEADER_{0}
#define THUNDERC_HEADER_{0}

#include <thunderc/thunderc.h>

#include <math.h>
#include <stdbool.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* How long the array behind each pointer has to be. */
{2}
const thunderc_library *{1}(uint32_t abi_version);

/* Not part of the interface. */
static inline void {0}_describe(
    thunderc_value *value, const void *data, uint8_t code, uint8_t bits,
    int32_t ndim, const int64_t *layout{3}) {{
  thunderc_tensor *tensor = &value->as.tensor;
  value->kind = THUNDERC_TENSOR;
  tensor->data = (void *)(uintptr_t)data;
{4}  tensor->ndim = ndim;
  tensor->dtype.code = code;
  tensor->dtype.bits = bits;
  tensor->dtype.lanes = 1;
  tensor->shape = layout;
  tensor->strides = layout ? layout + ndim : layout;
}

/* Runs the program. A tensor is in row-major order unless it has strides here.

{5}
   Returns THUNDERC_OK, or a failure that `context->message` explains. `context`
   may be NULL. */
static inline thunderc_status {0}_call({6}
    thunderc_context *context) {{
  const thunderc_library *library = {1}(THUNDERC_ABI_VERSION);
  thunderc_status status;
{7}  return status;
}

#ifdef __cplusplus
}
#endif

#endif
)";

std::string HeaderWriter::write() {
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

  std::string statements =
      formatv("{0}  thunderc_value values[{1}];\n"
              "  memset(values, 0, sizeof(values));\n"
              "{2}  status = library->call(values, {3}, values + {3}, {4}, "
              "context);\n{5}",
              constants, std::max<size_t>(numValues, 1), body, arguments.size(),
              numResults, epilogue);
  return formatv(
      headerFormat, name, entryName(name), macros,
      isCuda ? ", int32_t gpu" : "",
      isCuda
          ? "  tensor->device.type = gpu < 0 ? THUNDERC_DEVICE_CPU : "
            "THUNDERC_DEVICE_CUDA;\n  tensor->device.id = gpu < 0 ? 0 : gpu;\n"
          : "  tensor->device.type = THUNDERC_DEVICE_CPU;\n",
      legend, parameters, statements);
}

static const Tree *findLeaf(const Tree &tree, unsigned slot) {
  if (tree.kind <= Kind::Number && tree.slot == slot)
    return &tree;
  for (const Tree &item : tree.items)
    if (const Tree *leaf = findLeaf(item, slot))
      return leaf;
  return nullptr;
}

mlir::LogicalResult thunderc::makeHeader(mlir::ModuleOp module, StringRef name,
                                         bool isCuda, std::string &text) {
  mlir::FailureOr<Signature> signature = Signature::read(module);
  mlir::FailureOr<SizeTable> sizes = SizeTable::read(module);
  if (failed(signature) || failed(sizes))
    return mlir::failure();
  for (auto [index, slot] : llvm::enumerate(signature->slots)) {
    for (const Expr &figure : llvm::concat<Expr>(slot.sizes, slot.strides)) {
      if (figure.isConstant())
        continue;
      bool isArgument = index < signature->numArgumentSlots;
      const Tree *leaf = findLeaf(
          isArgument ? signature->arguments : signature->results, index);
      mlir::InFlightDiagnostic error =
          mlir::emitError(module.getLoc(),
                          "--header needs a static signature, but ")
          << (leaf && !leaf->name.empty() ? "'" + leaf->name + "'"
              : isArgument                ? "an argument"
                                          : "a result")
          << " has the size or stride " << sizes->spell(figure);
      error.attachNote(mlir::UnknownLoc::get(module.getContext()))
          << (dependsOnData(figure)
                  ? ""
                  : "fix each symbol with --dim NAME=SIZE, or ")
          << "use --name without --header, and call through "
          << entryName(name);
      return error;
    }
  }
  text = HeaderWriter(normalize(*signature), name, isCuda).write();
  return mlir::success();
}

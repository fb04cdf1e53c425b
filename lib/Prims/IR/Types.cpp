//===- Types.cpp - The tensor type and the attributes ---------------------===//

#include "thunderc/Prims/Types.h"
#include "thunderc/Prims/Limits.h"
#include "thunderc/Symbolic/Syntax.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::AsmParser;
using mlir::AsmPrinter;

namespace thunderc {
static llvm::hash_code hash_value(const Exprs &exprs) {
  return llvm::hash_combine_range(exprs);
}
} // namespace thunderc

/// Expressions own memory, so they cannot be copied into MLIR's arena.
struct prims::detail::ExprsAttrStorage : mlir::AttributeStorage {
  using KeyTy = ArrayRef<Expr>;

  explicit ExprsAttrStorage(KeyTy key) : value(key) {}
  bool operator==(KeyTy key) const { return key == KeyTy(value); }
  static ExprsAttrStorage *construct(mlir::AttributeStorageAllocator &allocator,
                                     KeyTy key) {
    return new (allocator.allocate<ExprsAttrStorage>()) ExprsAttrStorage(key);
  }

  Exprs value;
};

#include "thunderc/Prims/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "thunderc/Prims/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "thunderc/Prims/Attrs.cpp.inc"

void PrimsDialect::registerTypesAndAttributes() {
  addTypes<TensorType>();
  addAttributes<ExprsAttr, IndexMapAttr>();
}

DType TensorType::getDtype() const { return getImpl()->dtype; }
ArrayRef<Expr> TensorType::getSizes() const { return getImpl()->shape; }
bool TensorType::hasStrides() const { return getImpl()->layout.has_value(); }
ArrayRef<Expr> TensorType::getStrides() const {
  const std::optional<Exprs> &strides = getImpl()->layout;
  return strides ? ArrayRef<Expr>(*strides) : ArrayRef<Expr>();
}

/// Whether a size has too many, or their product once it is multiplied out.
static bool hasTooManyTerms(ArrayRef<Expr> sizes) {
  int64_t maxProducts = 1;
  for (const Expr &size : sizes) {
    maxProducts *= std::max<int64_t>(
        std::ssize(size.terms()) + (size.constantTerm() != 0), 1);
    if (std::max(size.countAtoms(), maxProducts) > limits::sizeTerms)
      return true;
  }
  return false;
}

llvm::Expected<TensorType>
prims::checkedType(mlir::MLIRContext *context, DType dtype,
                   ArrayRef<Expr> sizes, const std::optional<Exprs> &strides) {
  using llvm::createStringError;
  constexpr auto maxElements = double{int64_t{1} << limits::elementsLog2};
  auto isNegative = [](const Expr &e) { return e.range().max < 0; };
  if (sizes.size() > TensorType::maxRank)
    return createStringError(
        "a tensor has at most " + llvm::Twine(TensorType::maxRank) +
        " dimensions, but this has " + llvm::Twine(sizes.size()));
  if (hasTooManyTerms(sizes) ||
      (strides && llvm::any_of(*strides, [](const Expr &stride) {
         return hasTooManyTerms(stride);
       })))
    return createStringError("the symbolic sizes have grown to more than " +
                             llvm::Twine(limits::sizeTerms) +
                             " terms; make some of them constants with --dim");
  if (llvm::any_of(sizes, isNegative))
    return createStringError("negative dimension in the sizes " + str(sizes));
  if (strides && strides->size() != sizes.size())
    return createStringError("mismatch in length of the strides " +
                             str(*strides) + " and the sizes " + str(sizes));
  if (strides && llvm::any_of(*strides, isNegative))
    return createStringError("negative strides are not supported, but got " +
                             str(*strides));
  double elements = 1, span = 0;
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    auto least = static_cast<double>(std::max<int64_t>(size.range().min, 1));
    // A symbol may be 0, but the coefficients must not wrap when multiplied.
    for (const Term &term : size.terms())
      least = std::max(least, std::abs(static_cast<double>(term.coefficient)));
    elements *= least;
    if (strides)
      span += (least - 1) * static_cast<double>((*strides)[dim].range().min);
  }
  if (elements > maxElements || span > maxElements)
    return createStringError("storage size overflows: the sizes " + str(sizes) +
                             " span more than 2^" +
                             llvm::Twine(limits::elementsLog2) + " elements");
  return TensorType::get(context, dtype, Exprs(sizes), strides);
}

Exprs prims::stridesOf(Value tensor) {
  TensorType type = typeOf(tensor);
  return type.hasStrides() ? Exprs(type.getStrides())
                           : contiguousStrides(type.getSizes());
}

mlir::Type TensorType::parse(AsmParser &parser) {
  llvm::SMLoc location = parser.getCurrentLocation();
  StringRef name;
  Exprs sizes;
  std::optional<Exprs> strides;
  if (parser.parseLess() || parser.parseKeyword(&name) ||
      parseExprs(parser, sizes))
    return {};
  if (failed(parser.parseOptionalGreater()) &&
      (parseExprs(parser, strides.emplace()) || parser.parseGreater()))
    return {};
  std::optional<DType> dtype = parseDType(name);
  llvm::Expected<TensorType> type =
      dtype ? checkedType(parser.getContext(), *dtype, sizes, strides)
            : llvm::createStringError("unknown dtype '" + name + "'");
  if (type)
    return *type;
  parser.emitError(location, toString(type.takeError()));
  return {};
}

void TensorType::print(AsmPrinter &printer) const {
  printer << '<' << info(getDtype()).name << str(getSizes())
          << (hasStrides() ? str(getStrides()) : "") << '>';
}

ArrayRef<Expr> ExprsAttr::getValue() const { return getImpl()->value; }

mlir::Attribute ExprsAttr::parse(AsmParser &parser, mlir::Type) {
  Exprs exprs;
  if (parser.parseLess() || parseExprs(parser, exprs) || parser.parseGreater())
    return {};
  return get(parser.getContext(), exprs);
}

void ExprsAttr::print(AsmPrinter &printer) const {
  printer << '<' << str(getValue()) << '>';
}

Exprs IndexMapAttr::at(ArrayRef<Expr> position) const {
  return llvm::map_to_vector<4>(
      getIndices(), [&](const Expr &e) { return e.substituteAxes(position); });
}

mlir::Attribute IndexMapAttr::parse(AsmParser &parser, mlir::Type) {
  Exprs sizes, indices;
  if (parser.parseLess() || parseExprs(parser, sizes) || parser.parseArrow() ||
      parseExprs(parser, indices, {.axes = sizes}) || parser.parseGreater())
    return {};
  return get(parser.getContext(), sizes, indices);
}

void IndexMapAttr::print(AsmPrinter &printer) const {
  printer << '<' << str(getSizes()) << " -> " << str(getIndices()) << '>';
}

mlir::ParseResult thunderc::parseFunction(AsmParser &parser,
                                          mlir::IntegerAttr &function) {
  llvm::SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return mlir::failure();
  std::optional<Function> parsed = parseFunction(name);
  if (!parsed)
    return parser.emitError(location) << "unknown prim '" << name << "'";
  function = parser.getBuilder().getI32IntegerAttr(static_cast<int>(*parsed));
  return mlir::success();
}

void thunderc::printFunction(AsmPrinter &printer, Operation *,
                             mlir::IntegerAttr function) {
  printer << info(static_cast<Function>(function.getInt())).name;
}

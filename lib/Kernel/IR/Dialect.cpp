//===- Dialect.cpp - The kernel dialect's syntax --------------------------===//

#include "thunderc/Kernel/Attention.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Ops.h"

#include "thunderc/Symbolic/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::OpAsmParser;
using mlir::OpAsmPrinter;
using mlir::ParseResult;

/// Parses `[768*d0 + i1] at (%7 < 50257)`. An op cannot see its nest while it
/// is parsed, so the axes are unbounded until the nest's parser sets them.
static ParseResult
parseIndex(OpAsmParser &parser, prims::ExprsAttr &attr,
           llvm::SmallVectorImpl<OpAsmParser::UnresolvedOperand> &positions,
           llvm::SmallVectorImpl<mlir::Type> &types) {
  const Exprs unbounded(prims::TensorType::maxRank, Range::highest);
  Exprs exprs(1);
  if (parser.parseLSquare() ||
      parseExpr(parser, exprs.front(), {unbounded, unbounded}) ||
      parser.parseRSquare())
    return mlir::failure();
  auto parsePosition = [&]() -> ParseResult {
    types.push_back(
        prims::TensorType::get(parser.getContext(), DType::I64, {}));
    return mlir::failure(parser.parseOperand(positions.emplace_back()) ||
                         parser.parseLess() ||
                         parseExpr(parser, exprs.emplace_back()));
  };
  if (succeeded(parser.parseOptionalKeyword("at")) &&
      parser.parseCommaSeparatedList(OpAsmParser::Delimiter::Paren,
                                     parsePosition))
    return mlir::failure();
  exprs.front() = exprs.front().substitute([&](const Atom &variable) {
    bool isBound =
        variable.kind == AtomKind::Dynamic && variable.id < positions.size();
    return isBound ? Expr::dynamic(variable.id, exprs[variable.id + 1])
                   : Expr::fromAtom(variable);
  });
  attr = prims::ExprsAttr::get(parser.getContext(), exprs);
  return mlir::success();
}

static void printIndex(OpAsmPrinter &printer, Operation *op,
                       prims::ExprsAttr attr, ValueRange positions,
                       mlir::TypeRange) {
  printer << (isa<LoadOp, StoreOp>(op) ? "" : " ")
          << str(attr.getValue().front());
  if (positions.empty())
    return;
  llvm::ListSeparator comma;
  printer << " at (";
  for (auto [position, extent] :
       llvm::zip(positions, attr.getValue().drop_front()))
    printer << StringRef(comma) << position << " < " << extent.str();
  printer << ')';
}

void kernel::boundAxes(mlir::Region &region, ArrayRef<Expr> extents) {
  for (auto op : region.getOps<IndexedOp>())
    op.setIndex(op.getIndex().substitute([&](const Atom &variable) {
      bool isBound =
          variable.kind == AtomKind::Axis && variable.id < extents.size();
      return isBound ? Expr::axis(variable.id, extents[variable.id])
                     : Expr::fromAtom(variable);
    }));
}

ParseResult NestOp::parse(OpAsmParser &parser, mlir::OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  Exprs extents;
  if (parseExprs(parser, extents))
    return mlir::failure();
  properties.extents = prims::ExprsAttr::get(parser.getContext(), extents);
  if (succeeded(parser.parseOptionalKeyword("cut")) &&
      parser.parseAttribute(properties.cut, parser.getBuilder().getI64Type()))
    return mlir::failure();
  if (succeeded(parser.parseOptionalKeyword("tile")) &&
      parser.parseCustomAttributeWithFallback(properties.tile))
    return mlir::failure();
  if (succeeded(parser.parseOptionalKeyword("schedule")) &&
      parser.parseAttribute(properties.schedule))
    return mlir::failure();
  mlir::Region &region = *state.addRegion();
  if (parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(region))
    return mlir::failure();
  if (region.empty())
    region.emplaceBlock();
  boundAxes(region, extents);
  return mlir::success();
}

void NestOp::print(OpAsmPrinter &printer) {
  printer << ' ' << str(getExtents()) << ' ';
  if (std::optional<uint64_t> cut = getCut())
    printer << "cut " << *cut << ' ';
  if (getTileAttr()) {
    printer << "tile";
    printer.printStrippedAttrOrType(getTileAttr());
    printer << ' ';
  }
  if (getScheduleAttr())
    printer << "schedule " << getScheduleAttr() << ' ';
  if (mlir::DictionaryAttr others = (*this)->getDiscardableAttrDictionary();
      !others.empty())
    printer << "attributes " << others << ' ';
  printer.printRegion(getRegion());
}

template <typename Attr>
static Attr withLastField(Attr attr, int64_t value) {
  auto fields = attr.getImpl()->getAsKey();
  std::get<std::tuple_size_v<decltype(fields)> - 1>(fields) = value;
  return std::apply(
      [&](auto... all) { return Attr::get(attr.getContext(), all...); },
      fields);
}

#include "thunderc/Kernel/AttrInterfaces.cpp.inc"
#include "thunderc/Kernel/Dialect.cpp.inc"
#include "thunderc/Kernel/Enums.cpp.inc"
#include "thunderc/Kernel/Interfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "thunderc/Kernel/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "thunderc/Kernel/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "thunderc/Kernel/Ops.cpp.inc"

void KernelDialect::initialize() {
  addTypes<BufferType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "thunderc/Kernel/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "thunderc/Kernel/Ops.cpp.inc"
      >();
  addOperations<AttentionOp, EndOp, IfOp, LaunchOp, RepeatOp>();
}

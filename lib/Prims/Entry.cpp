//===- Entry.cpp - The entry dialect's attributes as structs --------------===//

#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/EntryDialect.h"
#include "thunderc/Prims/Sizes.h"

#include "llvm/ADT/MapVector.h"

using namespace thunderc;
using namespace thunderc::entry;
using llvm::map_to_vector;
using mlir::Attribute;
using mlir::SymbolTable;

SmallVector<Operation *> thunderc::entriesOf(mlir::ModuleOp module) {
  return llvm::filter_to_vector(
      llvm::make_pointer_range(*module.getBody()),
      [](Operation *op) { return op->getDiscardableAttr(signatureName); });
}

Operation *thunderc::entryOf(Operation *function) {
  if (auto name = function->getAttrOfType<mlir::SymbolRefAttr>(mayAliasName))
    function = SymbolTable::lookupNearestSymbolFrom(function, name);
  return function && function->hasAttrOfType<SignatureAttr>(signatureName)
             ? function
             : nullptr;
}

bool thunderc::mayAlias(Operation *function) {
  return function->hasAttr(mayAliasName);
}

Operation *thunderc::aliasedVariantOf(Operation *entry) {
  for (Operation &function : *entry->getBlock())
    if (mayAlias(&function) && entryOf(&function) == entry)
      return &function;
  return nullptr;
}

void thunderc::addAliasedVariant(Operation *entry, Operation *copy) {
  mlir::StringAttr name = SymbolTable::getSymbolName(entry);
  SymbolTable::setSymbolName(copy, name.str() + "_aliased");
  copy->setDiscardableAttrs(
      {{mayAliasName, mlir::FlatSymbolRefAttr::get(name)}});
  entry->getBlock()->getOperations().insertAfter(entry->getIterator(), copy);
}

/// An attribute of the entry that `function` belongs to, or null.
template <typename Attr>
static Attr attributeOf(Operation *function, StringRef name) {
  Operation *entry = entryOf(function);
  return entry ? entry->getAttrOfType<Attr>(name) : nullptr;
}

bool thunderc::isResultSlot(Value buffer) {
  auto slot = dyn_cast<mlir::BlockArgument>(buffer);
  auto signature = slot ? attributeOf<SignatureAttr>(
                              slot.getOwner()->getParentOp(), signatureName)
                        : nullptr;
  return signature && slot.getArgNumber() >= signature.getInputs().size();
}

//===- Signature ----------------------------------------------------------===//

static Attribute toAttr(mlir::Builder &b, const Tree::Constant &constant) {
  if (const auto *flag = std::get_if<bool>(&constant))
    return b.getBoolAttr(*flag);
  if (const auto *integer = std::get_if<int64_t>(&constant))
    return b.getI64IntegerAttr(*integer);
  if (const auto *real = std::get_if<double>(&constant))
    return b.getF64FloatAttr(*real);
  const auto *text = std::get_if<std::string>(&constant);
  return text ? b.getStringAttr(*text) : nullptr;
}

static Tree::Constant toConstant(Attribute attr) {
  if (auto flag = dyn_cast_if_present<mlir::BoolAttr>(attr))
    return flag.getValue();
  if (auto integer = dyn_cast_if_present<mlir::IntegerAttr>(attr))
    return integer.getValue().getSExtValue();
  if (auto real = dyn_cast_if_present<mlir::FloatAttr>(attr))
    return real.getValueAsDouble();
  auto text = dyn_cast_if_present<mlir::StringAttr>(attr);
  return text ? text.str() : Tree::Constant();
}

static TreeAttr toAttr(mlir::Builder &b, const Tree &tree) {
  return b.getAttr<TreeAttr>(
      TreeKind(tree.kind), tree.hasSlot() ? static_cast<int>(tree.slot) : -1,
      tree.name, tree.stateKey, toAttr(b, tree.constant), Traits(tree.traits),
      map_to_vector(tree.items, [&](auto &item) { return toAttr(b, item); }));
}

static Tree toTree(TreeAttr attr) {
  auto items = llvm::map_range(attr.getItems(), toTree);
  return {.kind = Tree::Kind(attr.getKind()),
          .name = attr.getName().str(),
          .slot = static_cast<unsigned>(std::max(attr.getSlot(), 0)),
          .constant = toConstant(attr.getConstant()),
          .items = {items.begin(), items.end()},
          .traits = static_cast<uint8_t>(attr.getTraits()),
          .stateKey = attr.getKey().str()};
}

Attribute Tree::toAttribute(mlir::MLIRContext *context) const {
  mlir::Builder b(context);
  return toAttr(b, *this);
}

Tree Tree::of(Attribute attr) {
  return isa<TreeAttr>(attr) ? toTree(cast<TreeAttr>(attr)) : Tree();
}

static SlotAttr toAttr(mlir::Builder &b, const Slot &slot) {
  auto flagIf = [](bool isSet, SlotFlags flag) {
    return bitEnumSet(flag, flag, isSet);
  };
  return b.getAttr<SlotAttr>(
      b.getType<prims::TensorType>(slot.dtype, slot.sizes, slot.strides),
      flagIf(slot.written, SlotFlags::written) |
          flagIf(slot.need.startsStorage, SlotFlags::starts_storage),
      slot.viewOf ? static_cast<int>(*slot.viewOf) : -1, slot.viewOffset,
      StridesNeed(slot.need.strides), slot.need.joined);
}

static Slot toSlot(SlotAttr attr) {
  return {
      .dtype = attr.getTensor().getDtype(),
      .sizes = Exprs(attr.getTensor().getSizes()),
      .strides = Exprs(attr.getTensor().getStrides()),
      .written = bitEnumContainsAny(attr.getFlags(), SlotFlags::written),
      .viewOf = attr.getViewOf() < 0
                    ? std::nullopt
                    : std::optional<unsigned>(attr.getViewOf()),
      .viewOffset = attr.getOffset(),
      .need = {runtime::LayoutNeed::Strides(attr.getStrides()),
               bitEnumContainsAny(attr.getFlags(), SlotFlags::starts_storage),
               attr.getJoined()}};
}

Signature Signature::of(Operation *function) {
  auto attr = attributeOf<SignatureAttr>(function, signatureName);
  if (!attr)
    return {};
  Signature signature{.name = attr.getName().str(),
                      .arguments = toTree(attr.getArguments()),
                      .results = toTree(attr.getResults()),
                      .numArgumentSlots =
                          static_cast<unsigned>(attr.getInputs().size())};
  llvm::append_range(signature.state, llvm::map_range(attr.getState(), toTree));
  for (ArrayRef<SlotAttr> slots : {attr.getInputs(), attr.getOutputs()})
    llvm::append_range(signature.slots, llvm::map_range(slots, toSlot));
  return signature;
}

void Signature::write(Operation *function) const {
  mlir::Builder b(function);
  auto convert = [&](const auto &item) { return toAttr(b, item); };
  auto all = map_to_vector(slots, convert);
  function->setAttr(
      signatureName,
      b.getAttr<SignatureAttr>(name, convert(arguments), convert(results),
                               map_to_vector(state, convert),
                               ArrayRef(all).take_front(numArgumentSlots),
                               ArrayRef(all).drop_front(numArgumentSlots)));
}

//===- Sizes --------------------------------------------------------------===//

SizeTable SizeTable::of(Operation *function) {
  SizeTable table;
  auto attr = attributeOf<SizesAttr>(function, sizesName);
  if (!attr)
    return table;
  for (SymbolAttr symbol : attr.getSymbols())
    table.symbols.push_back({*symbol.getSymbol().asAtom(),
                             symbol.getName().str(), symbol.getReason().str(),
                             symbol.getPrintedName().str()});
  for (RequirementAttr need : attr.getRequirements())
    table.requirements.push_back({need.getMargin(), need.getMessage().str(),
                                  Requirement::Kind(need.getKind())});
  for (NumberAttr number : attr.getNumbers())
    table.numbers[number.getPlace()] = number.getSize();
  if (attr.getReservations())
    table.reservations.assign(attr.getReservations().getValue());
  return table;
}

void SizeTable::write(Operation *function) const {
  if (empty())
    return;
  mlir::Builder b(function);
  auto symbol = [&](const Symbol &each) {
    return b.getAttr<SymbolAttr>(Expr::fromAtom(each.atom), each.name,
                                 each.printedName, each.reason);
  };
  auto requirement = [&](const Requirement &each) {
    return b.getAttr<RequirementAttr>(RequirementKind(each.kind), each.margin,
                                      each.message);
  };
  auto number = [&](const auto &each) {
    return b.getAttr<NumberAttr>(each.first, each.second);
  };
  entryOf(function)->setAttr(
      sizesName,
      b.getAttr<SizesAttr>(map_to_vector(symbols, symbol),
                           map_to_vector(requirements, requirement),
                           map_to_vector(numbers, number),
                           reservations.empty()
                               ? nullptr
                               : b.getAttr<prims::ExprsAttr>(reservations)));
}

//===- Code ---------------------------------------------------------------===//

CodeInfo CodeInfo::of(Operation *function) {
  auto attr = function->getAttrOfType<CodeAttr>(codeName);
  if (!attr)
    return {};
  return {attr.getWorkspace(), SmallVector<unsigned>(attr.getAlignments()),
          SmallVector<unsigned>(attr.getUnused()), attr.getLoops(),
          attr.getRandom()};
}

void CodeInfo::write(Operation *function) const {
  function->setAttr(codeName,
                    CodeAttr::get(function->getContext(), workspaceBytes,
                                  alignments, unused, hasLoop, isRandom));
}

void thunderc::requireAlignment(ArrayRef<Value> buffers, unsigned bytes) {
  llvm::MapVector<mlir::Block *, SmallVector<unsigned>> slotsOfBody;
  for (Value buffer : buffers)
    if (auto slot = dyn_cast<mlir::BlockArgument>(buffer))
      slotsOfBody[slot.getOwner()].push_back(slot.getArgNumber());
  for (auto &[body, slots] : slotsOfBody) {
    CodeInfo code = CodeInfo::of(body->getParentOp());
    code.alignments.resize(body->getNumArguments());
    for (unsigned slot : slots)
      code.alignments[slot] = std::max(code.alignments[slot], bytes);
    code.write(body->getParentOp());
  }
}

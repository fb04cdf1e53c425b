//===- Entry.cpp - Describing an entry to the runtime ---------------------===//

#include "Descriptor/Entry.h"
#include "Descriptor/Sizes.h"
#include "thunderc/Runtime/Values.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::MutableArrayRef;

namespace {
class EntryDescriber {
public:
  EntryDescriber(DescriptorImage &image, runtime::Entry &entry,
                 const EntryInfo &info)
      : image(image), entry(entry), signature(normalize(info.signature)),
        code(info.code), sizes(signature, info.sizes),
        slots(image.allocate(entry.slots, signature.slots.size())),
        valueOfSlot(slots.size()) {}

  void run(ArrayRef<Tree> state);

private:
  void describeLayout(thunderc_tensor &tensor, const Slot &slot);
  void describeSlot(unsigned index, thunderc_value &value, Tree::Kind kind,
                    StringRef label);
  void describeConstant(thunderc_value &value, const Tree::Constant &constant);
  MutableArrayRef<thunderc_value> describeNode(thunderc_value &value,
                                               const Tree &tree);
  void describeArgument(thunderc_value &value, const Tree &tree,
                        const std::string &path, StringRef nickname);
  void describeArguments();
  void describeState(ArrayRef<Tree> state);
  void describeReturned(thunderc_value &value, const Tree &tree);
  void describeResults();

  DescriptorImage &image;
  runtime::Entry &entry;
  Signature signature;
  const CodeInfo &code;
  DescriptorSizes sizes;
  MutableArrayRef<runtime::Slot> slots;
  std::vector<const thunderc_value *> valueOfSlot;
  /// The leaf of `signature.results` that first names a slot.
  llvm::DenseMap<unsigned, const Tree *> leafOfSlot;
};
} // namespace

void EntryDescriber::describeLayout(thunderc_tensor &tensor, const Slot &slot) {
  tensor.device = entry.signature.device;
  tensor.ndim = static_cast<int32_t>(slot.sizes.size());
  tensor.dtype = describeDType(slot.dtype);
  auto encode = [&](const Expr &expr) { return sizes.encode(expr); };
  image.point(tensor.shape, image.intern(map_to_vector(slot.sizes, encode)));
  image.point(tensor.strides,
              image.intern(map_to_vector(slot.strides, encode)));
  if (slot.viewOf)
    tensor.byte_offset = encode(slot.viewOffset * info(slot.dtype).bytes);
}

/// Fills in a slot, and the value that stands for it in the signature.
void EntryDescriber::describeSlot(unsigned index, thunderc_value &value,
                                  Tree::Kind kind, StringRef label) {
  const Slot &slot = signature.slots[index];
  runtime::Slot &described = slots[index];
  image.point(described.label, image.intern(label));
  describeLayout(described.layout, slot);
  for (const Expr &size : llvm::concat<const Expr>(slot.sizes, slot.strides,
                                                   ArrayRef(slot.viewOffset))) {
    described.isSymbolic |= !size.isConstant();
    described.isSizedByData |= dependsOnData(size);
  }
  if (slot.viewOf && slots[*slot.viewOf].isSizedByData)
    described.isSymbolic = described.isSizedByData = true;
  if (!described.isSymbolic)
    described.bytes = runtime::spanBytes(described.layout);
  described.alignment =
      std::max(index < code.alignments.size() ? code.alignments[index] : 0,
               info(realType(slot.dtype)).bytes);
  described.viewOf = slot.viewOf ? static_cast<int32_t>(*slot.viewOf) : -1;
  described.state = -1;
  described.written = slot.written;
  // Field by field, so that no padding reaches the library.
  described.need.strides = slot.need.strides;
  described.need.startsStorage = slot.need.startsStorage;
  described.need.joined = slot.need.joined;

  valueOfSlot[index] = &value;
  if (kind == Tree::Kind::Number) {
    value.kind = runtime::numberKind(described.layout.dtype);
    value.as.integer = sizes.encodeNumber(index);
    return;
  }
  value.kind = THUNDERC_TENSOR;
  describeLayout(value.as.tensor, slot);
  if (described.isSymbolic)
    value.as.tensor.byte_offset = 0;
  if (described.isSizedByData)
    value.flags |= THUNDERC_SIZED_BY_DATA;
  if (slot.written)
    value.flags |= THUNDERC_WRITTEN;
  if (slot.need.startsStorage)
    value.flags |= THUNDERC_STARTS_STORAGE;
  if (slot.viewOf && !slots[*slot.viewOf].isState() &&
      valueOfSlot[*slot.viewOf]->kind == THUNDERC_TENSOR) {
    value.flags |= THUNDERC_VIEW;
    image.point(value.base, valueOfSlot[*slot.viewOf]);
  }
}

void EntryDescriber::describeConstant(thunderc_value &value,
                                      const Tree::Constant &constant) {
  value.flags = THUNDERC_CONSTANT;
  if (const auto *flag = std::get_if<bool>(&constant)) {
    value.kind = THUNDERC_BOOL;
    value.as.integer = *flag;
  } else if (const auto *integer = std::get_if<int64_t>(&constant)) {
    value.kind = THUNDERC_INT;
    value.as.integer = *integer;
  } else if (const auto *real = std::get_if<double>(&constant)) {
    value.kind = THUNDERC_FLOAT;
    value.as.real = *real;
  } else if (const auto *text = std::get_if<std::string>(&constant)) {
    value.kind = THUNDERC_STRING;
    image.point(value.as.string.data, image.intern(*text));
    value.as.string.size = text->size();
  }
}

/// Does what is the same for arguments and results. Returns room for the items.
MutableArrayRef<thunderc_value>
EntryDescriber::describeNode(thunderc_value &value, const Tree &tree) {
  image.point(value.name, image.intern(tree.name));
  switch (tree.kind) {
  case Tree::Kind::Tensor:
  case Tree::Kind::Number:
    return {};
  case Tree::Kind::Constant:
    describeConstant(value, tree.constant);
    return {};
  case Tree::Kind::Ignored:
    value.kind = THUNDERC_OTHER;
    return {};
  case Tree::Kind::Tuple:
    value.kind = THUNDERC_TUPLE;
    break;
  case Tree::Kind::List:
    value.kind = THUNDERC_LIST;
    break;
  case Tree::Kind::Dict:
    value.kind = THUNDERC_DICT;
    break;
  case Tree::Kind::Slice:
    value.kind = THUNDERC_SLICE;
    value.flags = THUNDERC_CONSTANT;
    break;
  case Tree::Kind::Complex:
    value.kind = THUNDERC_COMPLEX;
    value.flags = THUNDERC_CONSTANT;
    for (auto [part, item] : llvm::zip(value.as.parts, tree.items))
      if (const auto *real = std::get_if<double>(&item.constant))
        part = *real;
    return {};
  }
  value.as.collection.count = tree.items.size();
  return image.allocate(value.as.collection.items, tree.items.size());
}

static uint32_t flagsOf(uint8_t traits) {
  static constexpr std::pair<Tree::Trait, uint32_t> table[] = {
      {Tree::Open, THUNDERC_OPEN},
      {Tree::RequiresGrad, THUNDERC_CHECKS_GRAD | THUNDERC_REQUIRES_GRAD},
      {Tree::RequiresNoGrad, THUNDERC_CHECKS_GRAD},
      {Tree::Keywords, THUNDERC_KEYWORDS},
      {Tree::Captured, THUNDERC_CAPTURED}};
  uint32_t flags = 0;
  for (auto [trait, flag] : table)
    flags |= traits & trait ? flag : 0;
  return flags;
}

/// Messages call the argument `path`, or `path (nickname)`.
void EntryDescriber::describeArgument(thunderc_value &value, const Tree &tree,
                                      const std::string &path,
                                      StringRef nickname) {
  std::string label = nickname.empty()
                          ? path
                          : llvm::formatv("{0} ({1})", path, nickname).str();
  auto &parameter = image.allocate<runtime::Parameter>(1).front();
  image.point(value.user, &parameter);
  image.point(parameter.label, image.intern(label));
  if (tree.hasSlot()) {
    parameter.slot = tree.slot;
    describeSlot(tree.slot, value, tree.kind, label);
    slots[tree.slot].isUnaliased = tree.traits & Tree::Unaliased;
  }
  // The parts of a complex number are items of the tree, but have no places.
  for (auto [index, place] : enumerate(describeNode(value, tree))) {
    const Tree &item = tree.items[index];
    if (tree.kind == Tree::Kind::Dict)
      describeArgument(place, item,
                       llvm::formatv("{0}['{1}']", path, item.name), "");
    else
      describeArgument(place, item, llvm::formatv("{0}[{1}]", path, index),
                       item.name);
  }
  value.flags |= flagsOf(tree.traits);
}

void EntryDescriber::describeArguments() {
  bool isGuarded = signature.arguments.traits & Tree::Guarded;
  const std::vector<Tree> &trees = signature.arguments.items;
  entry.signature.num_arguments = trees.size();
  for (auto [index, argument, tree] : enumerate(
           image.allocate(entry.signature.arguments, trees.size()), trees)) {
    std::string number = std::to_string(index);
    if (isGuarded && !(tree.traits & (Tree::Captured | Tree::Keywords)))
      describeArgument(argument, tree, "args[" + number + "]", tree.name);
    else
      describeArgument(argument, tree,
                       tree.name.empty() ? "argument " + number : tree.name,
                       "");
  }
}

void EntryDescriber::describeState(ArrayRef<Tree> state) {
  for (const Tree &tree : signature.state) {
    describeSlot(tree.slot, image.allocate<thunderc_value>(1).front(),
                 Tree::Kind::Tensor, tree.stateKey);
    slots[tree.slot].isUnaliased = tree.traits & Tree::Unaliased;
    slots[tree.slot].state = static_cast<int32_t>(
        std::ranges::find(state, tree.stateKey, &Tree::name) - state.begin());
  }
}

void EntryDescriber::describeReturned(thunderc_value &value, const Tree &tree) {
  if (tree.hasSlot()) {
    value.kind = THUNDERC_RESULT;
    value.as.integer = tree.slot - signature.numArgumentSlots;
    leafOfSlot.try_emplace(tree.slot, &tree);
  }
  for (auto [place, item] : zip(describeNode(value, tree), tree.items))
    describeReturned(place, item);
}

void EntryDescriber::describeResults() {
  describeReturned(image.allocate(entry.signature.returned).front(),
                   signature.results);
  size_t count = entry.signature.num_results =
      slots.size() - signature.numArgumentSlots;
  for (auto [index, result] :
       enumerate(image.allocate(entry.signature.results, count))) {
    unsigned slot = signature.numArgumentSlots + index;
    const Tree *leaf = leafOfSlot.lookup(slot);
    image.point(result.name, image.intern(leaf ? StringRef(leaf->name) : ""));
    describeSlot(slot, result, leaf ? leaf->kind : Tree::Kind::Tensor,
                 "result " + std::to_string(index));
  }
}

void EntryDescriber::run(ArrayRef<Tree> state) {
  image.point(entry.signature.name, image.intern(signature.name));
  entry.usesState = !signature.state.empty();
  entry.signature.size = sizeof(thunderc_signature);
  entry.signature.workspace_size = code.workspaceBytes.asConstant().value_or(0);
  entry.numSlots = slots.size();
  entry.numArgumentSlots = signature.numArgumentSlots;
  entry.writesArguments =
      llvm::any_of(signature.slots, std::mem_fn(&Slot::written));
  bool isGuarded = signature.arguments.traits & Tree::Guarded;
  // A size from data is the count of some kernel's loop.
  bool loops = code.hasLoop || sizes.hasSizeFromData();
  entry.signature.flags = (isGuarded ? THUNDERC_GUARDED : 0) |
                          (loops ? THUNDERC_LOOPS : 0) |
                          (code.isRandom ? THUNDERC_RANDOM : 0);

  describeArguments();
  describeState(state);
  describeResults();
  // A call may ignore what an unused argument overlaps, unless a result views
  // it.
  for (unsigned slot : code.unused)
    if (slot < signature.numArgumentSlots)
      slots[slot].isUnused = !slots[slot].written;
  for (const runtime::Slot &slot : slots)
    if (slot.isView())
      slots[slot.viewOf].isUnused = false;
  sizes.describe(image, entry, code.workspaceBytes);
}

void thunderc::describeEntry(DescriptorImage &image, runtime::Entry &entry,
                             const EntryInfo &info, ArrayRef<Tree> state) {
  EntryDescriber(image, entry, info).run(state);
}

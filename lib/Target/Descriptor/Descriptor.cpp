//===- Descriptor.cpp - Describing a program to the runtime ---------------===//

#include "thunderc/Target/Descriptor.h"
#include "Descriptor/CpuFeatures.h"
#include "Descriptor/Image.h"
#include "Descriptor/Sizes.h"
#include "thunderc/Runtime/Program.h"
#include "thunderc/Runtime/Values.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::MutableArrayRef;
using runtime::CpuFeature;

thunderc_dtype thunderc::describeDType(DType dtype) {
  uint8_t code =
      info(dtype).isSigned ? THUNDERC_DTYPE_INT : THUNDERC_DTYPE_UINT;
  if (is(dtype, Bools))
    code = THUNDERC_DTYPE_BOOL;
  else if (is(dtype, Complexes))
    code = THUNDERC_DTYPE_COMPLEX;
  else if (is(dtype, Floats))
    code = dtype == DType::BF16 ? THUNDERC_DTYPE_BFLOAT : THUNDERC_DTYPE_FLOAT;
  return {code, static_cast<uint8_t>(info(dtype).bytes * 8), 1};
}

namespace {
class DescriptorBuilder {
public:
  DescriptorBuilder(const Signature &original, const SizeTable &table,
                    int32_t deviceType)
      : signature(normalize(original)), sizes(signature, table),
        device{deviceType, 0},
        program(image.allocate<runtime::Program>(1).front()),
        slots(image.allocate<runtime::Slot>(signature.slots.size())),
        results(image.allocate<thunderc_value>(slots.size() -
                                               signature.numArgumentSlots)),
        valueOfSlot(slots.size()) {}

  void describeDeviceCode(llvm::Module &module, const DeviceCode &code);
  void build(llvm::Module &module, ArrayRef<std::string> cpuFeatures);

private:
  void describeLayout(thunderc_tensor &tensor, const Slot &slot);
  void describeSlot(unsigned index, thunderc_value &value, Tree::Kind kind,
                    StringRef label);
  void describeConstant(thunderc_value &value, const Tree::Constant &constant);
  MutableArrayRef<thunderc_value> describeNode(thunderc_value &value,
                                               const Tree &tree);
  void describeArgument(thunderc_value &value, const Tree &tree,
                        const std::string &path, StringRef nickname);
  void describeReturned(thunderc_value &value, const Tree &tree);
  void describeResults();
  void describeCpu(ArrayRef<std::string> cpuFeatures);

  Signature signature;
  DescriptorSizes sizes;
  thunderc_device device;
  DescriptorImage image;
  runtime::Program &program;
  MutableArrayRef<runtime::Slot> slots;
  MutableArrayRef<thunderc_value> results;
  std::vector<const thunderc_value *> valueOfSlot;
  /// The leaf of `signature.results` that first names a slot.
  llvm::DenseMap<unsigned, const Tree *> leafOfSlot;
};
} // namespace

void DescriptorBuilder::describeLayout(thunderc_tensor &tensor,
                                       const Slot &slot) {
  tensor.device = device;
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
void DescriptorBuilder::describeSlot(unsigned index, thunderc_value &value,
                                     Tree::Kind kind, StringRef label) {
  const Slot &slot = signature.slots[index];
  runtime::Slot &described = slots[index];
  image.point(described.label, image.intern(label));
  describeLayout(described.layout, slot);
  for (const Expr &figure : llvm::concat<const Expr>(
           slot.sizes, slot.strides, ArrayRef(slot.viewOffset))) {
    described.isSymbolic |= !figure.isConstant();
    described.isLate |= dependsOnData(figure);
  }
  if (slot.viewOf && slots[*slot.viewOf].isLate)
    described.isSymbolic = described.isLate = true;
  if (!described.isSymbolic)
    described.bytes = runtime::spanBytes(described.layout);
  described.alignment =
      std::max(slot.alignment, info(realType(slot.dtype)).bytes);
  described.viewOf = slot.viewOf ? static_cast<int32_t>(*slot.viewOf) : -1;
  described.written = slot.written;
  // Field by field, so that no padding reaches the library.
  described.need.strides = slot.need.strides;
  described.need.startsStorage = slot.need.startsStorage;
  described.need.joined = slot.need.joined;
  described.isUnused = slot.isUnused;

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
  if (described.isLate)
    value.flags |= THUNDERC_SIZED_BY_DATA;
  if (slot.written)
    value.flags |= THUNDERC_WRITTEN;
  if (slot.need.startsStorage)
    value.flags |= THUNDERC_STARTS_STORAGE;
  if (slot.viewOf && valueOfSlot[*slot.viewOf]->kind == THUNDERC_TENSOR) {
    value.flags |= THUNDERC_VIEW;
    image.point(value.base, valueOfSlot[*slot.viewOf]);
  }
}

void DescriptorBuilder::describeConstant(thunderc_value &value,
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
DescriptorBuilder::describeNode(thunderc_value &value, const Tree &tree) {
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
  MutableArrayRef items = image.allocate<thunderc_value>(tree.items.size());
  image.point(value.as.collection.items, items.data());
  value.as.collection.count = items.size();
  return items;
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
void DescriptorBuilder::describeArgument(thunderc_value &value,
                                         const Tree &tree,
                                         const std::string &path,
                                         StringRef nickname) {
  std::string label = nickname.empty()
                          ? path
                          : llvm::formatv("{0} ({1})", path, nickname).str();
  auto &parameter = image.allocate<runtime::Parameter>(1).front();
  image.point(value.user, &parameter);
  image.point(parameter.label, image.intern(label));
  if (tree.kind == Tree::Kind::Tensor || tree.kind == Tree::Kind::Number) {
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

void DescriptorBuilder::describeReturned(thunderc_value &value,
                                         const Tree &tree) {
  if (tree.kind == Tree::Kind::Tensor || tree.kind == Tree::Kind::Number) {
    value.kind = THUNDERC_RESULT;
    value.as.integer = tree.slot - signature.numArgumentSlots;
    leafOfSlot.try_emplace(tree.slot, &tree);
  }
  for (auto [place, item] : zip(describeNode(value, tree), tree.items))
    describeReturned(place, item);
}

void DescriptorBuilder::describeResults() {
  thunderc_value &returned = image.allocate<thunderc_value>(1).front();
  image.point(program.signature.returned, &returned);
  describeReturned(returned, signature.results);

  image.point(program.signature.results, results.data());
  program.signature.num_results = results.size();
  for (auto [index, result] : enumerate(results)) {
    unsigned slot = signature.numArgumentSlots + index;
    const Tree *leaf = leafOfSlot.lookup(slot);
    image.point(result.name, image.intern(leaf ? StringRef(leaf->name) : ""));
    describeSlot(slot, result, leaf ? leaf->kind : Tree::Kind::Tensor,
                 "result " + std::to_string(index));
  }
}

void DescriptorBuilder::describeCpu(ArrayRef<std::string> cpuFeatures) {
  auto needed =
      filter_to_vector(checkedFeatures(), [&](const CpuFeature &feature) {
        return is_contained(cpuFeatures, feature.name);
      });
  MutableArrayRef described = image.allocate<CpuFeature>(needed.size());
  SmallVector<StringRef> names;
  for (auto [to, from] : zip(described, needed)) {
    // Field by field, so that the padding stays zero.
    image.point(to.name, image.intern(names.emplace_back(from.name)));
    std::tie(to.leaf, to.subleaf, to.reg, to.bit, to.savedState) =
        std::tie(from.leaf, from.subleaf, from.reg, from.bit, from.savedState);
  }
  image.point(program.cpuFeatures, described.data());
  program.numCpuFeatures = described.size();
  image.point(program.signature.cpu_features,
              image.intern(llvm::join(names, " ")));
}

void DescriptorBuilder::describeDeviceCode(llvm::Module &module,
                                           const DeviceCode &code) {
  auto &described = image.allocate<runtime::DeviceProgram>(1).front();
  image.point(program.device, &described);

  MutableArrayRef images =
      image.allocate<runtime::DeviceImage>(code.images.size());
  for (auto [to, from] : zip(images, code.images)) {
    described.numParts = from.parts.size();
    MutableArrayRef parts = image.allocate<const char *>(from.parts.size());
    for (auto [part, bytes] : zip(parts, from.parts)) {
      // Not in the image, where each word costs a constant of its own.
      llvm::GlobalVariable *global =
          llvm::IRBuilder<>(module.getContext())
              .CreateGlobalString(bytes, "device_code", 0, &module);
      global->setAlignment(llvm::Align(16));
      image.bind(static_cast<const void *>(&part), global);
    }
    image.point(to.parts, parts.data());
    to.oldest = static_cast<int32_t>(from.oldest);
    to.newest = static_cast<int32_t>(from.newest);
    to.hasWaits = from.hasWaits;
  }
  image.point(described.images, images.data());
  described.numImages = images.size();

  MutableArrayRef kernels =
      image.allocate<runtime::DeviceKernel>(code.kernels.size());
  for (auto [to, from] : zip(kernels, code.kernels)) {
    image.point(to.name, image.intern(from.name));
    to.part = from.part;
    to.waits = from.waits;
  }
  image.point(described.kernels, kernels.data());
  described.numKernels = kernels.size();
  described.numConstants = code.numConstants;
  described.usesBlas = code.usesBlas;
}

static bool hasLoop(const llvm::Function *entry) {
  SmallVector<std::pair<const llvm::BasicBlock *, const llvm::BasicBlock *>>
      edges;
  if (entry && !entry->isDeclaration())
    llvm::FindFunctionBackedges(*entry, edges);
  return !edges.empty();
}

void DescriptorBuilder::build(llvm::Module &module,
                              ArrayRef<std::string> cpuFeatures) {
  program.signature.size = sizeof(thunderc_signature);
  program.signature.workspace_size =
      signature.workspaceBytes.asConstant().value_or(0);
  program.signature.device = device;
  image.point(program.slots, slots.data());
  program.numSlots = slots.size();
  program.numArgumentSlots = signature.numArgumentSlots;

  const std::vector<Tree> &trees = signature.arguments.items;
  MutableArrayRef arguments = image.allocate<thunderc_value>(trees.size());
  image.point(program.signature.arguments, arguments.data());
  program.signature.num_arguments = arguments.size();
  bool isGuarded = signature.arguments.traits & Tree::Guarded;
  // A size from data is the count of some kernel's loop.
  bool loops =
      hasLoop(module.getFunction(mainFunctionName)) || sizes.hasSizeFromData();
  program.signature.flags =
      (isGuarded ? THUNDERC_GUARDED : 0) | (loops ? THUNDERC_LOOPS : 0);
  for (auto [index, argument, tree] : enumerate(arguments, trees)) {
    std::string number = std::to_string(index);
    if (isGuarded && !(tree.traits & (Tree::Captured | Tree::Keywords)))
      describeArgument(argument, tree, "args[" + number + "]", tree.name);
    else
      describeArgument(argument, tree,
                       tree.name.empty() ? "argument " + number : tree.name,
                       "");
  }
  describeResults();
  describeCpu(cpuFeatures);
  sizes.describe(image, program);

  image.bind(&program.entry, module.getFunction(mainFunctionName));
  if (llvm::Function *aliased = module.getFunction(aliasedFunctionName))
    image.bind(&program.aliasedEntry, aliased);
  image.emit(module, program.device ? runtime::cudaProgramSymbol
                                    : runtime::programSymbol);
}

void thunderc::addDescriptor(llvm::Module &module, const Signature &signature,
                             ArrayRef<std::string> cpuFeatures,
                             const DeviceCode *device, const SizeTable *sizes) {
  SizeTable none;
  DescriptorBuilder builder(signature, sizes ? *sizes : none,
                            device ? THUNDERC_DEVICE_CUDA
                                   : THUNDERC_DEVICE_CPU);
  if (device)
    builder.describeDeviceCode(module, *device);
  builder.build(module, cpuFeatures);
}

void thunderc::chainDescriptor(llvm::Module &module, unsigned index,
                               unsigned count) {
  auto nameOf = [](unsigned index) {
    return runtime::programSymbol +
           (index == 0 ? "" : "." + std::to_string(index));
  };
  llvm::GlobalVariable *descriptor =
      module.getGlobalVariable(runtime::programSymbol);
  descriptor->setName(nameOf(index));
  descriptor->setConstant(index != 0);
  for (StringRef name : {mainFunctionName, aliasedFunctionName})
    if (llvm::Function *function = module.getFunction(name))
      function->setLinkage(llvm::GlobalValue::InternalLinkage);
  if (index + 1 == count)
    return;

  auto *older = new llvm::GlobalVariable(
      module, descriptor->getType(), /*isConstant=*/true,
      llvm::GlobalValue::ExternalLinkage, nullptr, nameOf(index + 1));
  older->setVisibility(llvm::GlobalValue::HiddenVisibility);
  auto *image = cast<llvm::ConstantArray>(descriptor->getInitializer());
  auto words = llvm::map_to_vector(image->operands(), [](llvm::Value *word) {
    return cast<llvm::Constant>(word);
  });
  words[offsetof(runtime::Program, older) / sizeof(void *)] = older;
  descriptor->setInitializer(llvm::ConstantArray::get(image->getType(), words));
}

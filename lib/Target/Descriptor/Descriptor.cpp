//===- Descriptor.cpp - Describing a library to the runtime ---------------===//

#include "Descriptor/CpuFeatures.h"
#include "Descriptor/Entry.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace thunderc;
using runtime::CpuFeature;

EntryInfo EntryInfo::of(Operation *entry) {
  EntryInfo info{Signature::of(entry), SizeTable::of(entry),
                 CodeInfo::of(entry),
                 mlir::SymbolTable::getSymbolName(entry).str(), ""};
  Operation *aliased = aliasedVariantOf(entry);
  if (!aliased)
    return info;
  info.aliasedFunction = mlir::SymbolTable::getSymbolName(aliased).str();
  CodeInfo &code = info.code, other = CodeInfo::of(aliased);
  code.workspaceBytes = max(code.workspaceBytes, other.workspaceBytes);
  code.alignments.resize(info.signature.slots.size());
  for (auto [own, bytes] : llvm::zip(code.alignments, other.alignments))
    own = std::max(own, bytes);
  llvm::erase_if(code.unused, [&](unsigned slot) {
    return !llvm::is_contained(other.unused, slot);
  });
  return info;
}

/// Lists the features that the runtime has to check, and returns their names.
static std::string describeCpu(DescriptorImage &image,
                               runtime::Library &library,
                               ArrayRef<std::string> features) {
  auto needed =
      filter_to_vector(checkedFeatures(), [&](const CpuFeature &feature) {
        return is_contained(features, feature.name);
      });
  library.numCpuFeatures = needed.size();
  SmallVector<StringRef> names;
  for (auto [to, from] :
       zip(image.allocate(library.cpuFeatures, needed.size()), needed)) {
    // Field by field, so that the padding stays zero.
    image.point(to.name, image.intern(names.emplace_back(from.name)));
    std::tie(to.leaf, to.subleaf, to.reg, to.bit, to.savedState) =
        std::tie(from.leaf, from.subleaf, from.reg, from.bit, from.savedState);
  }
  return llvm::join(names, " ");
}

static void describeDevice(DescriptorImage &image,
                           runtime::DeviceProgram &device,
                           const DeviceCode &code, llvm::Module &module) {
  device.numImages = code.images.size();
  for (auto [to, from] :
       zip(image.allocate(device.images, device.numImages), code.images)) {
    device.numParts = from.parts.size();
    for (auto [part, bytes] :
         zip(image.allocate(to.parts, device.numParts), from.parts)) {
      // Not in the image, where each word costs a constant of its own.
      llvm::GlobalVariable *global =
          llvm::IRBuilder<>(module.getContext())
              .CreateGlobalString(bytes, "device_code", 0, &module);
      global->setAlignment(llvm::Align(16));
      image.bind(static_cast<const void *>(&part), global);
    }
    to.oldest = static_cast<int32_t>(from.oldest);
    to.newest = static_cast<int32_t>(from.newest);
    to.hasWaits = from.hasWaits;
  }
  device.numKernels = code.kernels.size();
  for (auto [to, from] :
       zip(image.allocate(device.kernels, device.numKernels), code.kernels)) {
    image.point(to.name, image.intern(from.name));
    to.part = from.part;
    to.waits = from.waits;
  }
  device.numConstants = code.numConstants;
  device.usesBlas = code.usesBlas;
}

static std::string symbolOfVariant(unsigned variant) {
  return runtime::librarySymbol +
         (variant == 0 ? "" : "." + std::to_string(variant));
}

void thunderc::addDescriptor(llvm::Module &module, const LibraryInfo &info) {
  DescriptorImage image;
  auto bindGlobal = [&](const void *field, StringRef name) {
    llvm::GlobalVariable *global = module.getOrInsertGlobal(
        name, llvm::Type::getInt8Ty(module.getContext()));
    global->setVisibility(llvm::GlobalValue::HiddenVisibility);
    image.bind(field, global);
  };
  // Each variant has functions of the same names.
  auto bindFunction = [&](const void *field, StringRef name) {
    if (llvm::Function *function = module.getFunction(name)) {
      function->setLinkage(llvm::GlobalValue::InternalLinkage);
      image.bind(field, function);
    }
  };

  SmallVector<const EntryInfo *> named;
  const EntryInfo *initializer = nullptr, *measurer = nullptr;
  for (const EntryInfo &entry : info.entries)
    if (entry.signature.isInitializer())
      initializer = &entry;
    else if (entry.signature.isMeasurer())
      measurer = &entry;
    else
      named.push_back(&entry);
  ArrayRef<Tree> state = initializer
                             ? ArrayRef(initializer->signature.results.items)
                             : ArrayRef<Tree>();

  runtime::Library &library = image.allocate<runtime::Library>(1).front();
  std::string features = describeCpu(image, library, info.cpuFeatures);
  auto describe = [&](runtime::Entry &to, const EntryInfo &from) {
    to.signature.device.type =
        info.device ? THUNDERC_DEVICE_CUDA : THUNDERC_DEVICE_CPU;
    image.point(to.signature.cpu_features, image.intern(features));
    describeEntry(image, to, from, state);
    bindFunction(&to.function, from.function);
    bindFunction(&to.aliasedFunction, from.aliasedFunction);
  };
  library.numEntries = named.size();
  for (auto [signature, from] :
       zip(image.allocate(library.signatures, named.size()), named)) {
    runtime::Entry &entry = image.allocate<runtime::Entry>(1).front();
    image.point(signature, &entry.signature);
    describe(entry, *from);
  }
  if (initializer) {
    describe(image.allocate(library.initializer).front(), *initializer);
    bindGlobal(&library.instances, runtime::instancesSymbol);
  }
  if (measurer)
    describe(image.allocate(library.measurer).front(), *measurer);
  if (info.device)
    describeDevice(image, image.allocate(library.device).front(), *info.device,
                   module);
  if (info.hasWeights)
    bindGlobal(&library.weights, runtime::weightsSymbol);
  if (info.variant + 1 < info.numVariants)
    bindGlobal(&library.older, symbolOfVariant(info.variant + 1));
  image.emit(module, symbolOfVariant(info.variant));
}

//===- Generate.cpp - The levels below MLIR -------------------------------===//

#include "Generate/Generate.h"
#include "Diagnostics/Timing.h"
#include "Generate/DeviceCode.h"
#include "Generate/Jobs.h"
#include "Generate/Variants.h"
#include "Weights/Prepare.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Target/Descriptor.h"
#include "thunderc/Target/RecordSection.h"
#include "thunderc/Target/WeightsSection.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace thunderc;

/// Aligning the weights costs the file up to 2 MB.
static constexpr int64_t minBytesOnHugePages = 16 << 20;

/// `listing` receives the LLVM IR or the PTX, if that is where to stop.
static llvm::Error compileDevice(mlir::ModuleOp host,
                                 llvm::LLVMContext &context,
                                 const Options &options, DeviceCode &code,
                                 std::string &listing) {
  Operation *source = host.lookupSymbol(deviceModuleName);
  std::unique_ptr<llvm::Module> module =
      source ? mlir::translateModuleToLLVMIR(source, context, deviceModuleName)
             : nullptr;
  if (!module)
    return untranslatable();

  if (auto count =
          host->getAttrOfType<mlir::IntegerAttr>(numConstantsAttribute))
    code.numConstants = count.getValue().getLimitedValue();
  code.usesBlas = host->hasAttr(usesBlasAttribute);
  return compileDeviceCode(*module, options, code, listing);
}

/// Returns a listing, or for a library, its first object. With `weightBytes`,
/// the first variant has a section for so many.
static llvm::Expected<std::string>
compileProgram(mlir::ModuleOp module, const Cpu &cpu, const Options &options,
               std::optional<int64_t> weightBytes, StringRef record = "",
               unsigned variant = 0) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> host =
      translate(module, context, options.timer);
  if (!host)
    return untranslatable();

  DeviceCode device;
  std::string listing;
  if (options.gpu)
    if (llvm::Error error = timed(options.timer, "device code", [&] {
          return compileDevice(module, context, options, device, listing);
        }))
      return error;
  if (options.emit == Level::Ptx)
    return listing;

  optimize(*host, cpu, options.timer);
  if (options.emit == Level::Llvm)
    return listing + llvm::to_string(*host);
  if (weightBytes && variant == 0)
    addWeightsSection(*host, *weightBytes >= minBytesOnHugePages);
  auto entries = llvm::map_to_vector<1>(entriesOf(module), EntryInfo::of);
  addDescriptor(*host, {.entries = {entries.begin(), entries.end()},
                        .cpuFeatures = cpu.features(),
                        .device = options.gpu ? &device : nullptr,
                        .hasWeights = weightBytes.has_value(),
                        .variant = variant,
                        .numVariants = static_cast<unsigned>(
                            options.olderCpus.size() + 1)});
  if (!record.empty())
    addRecordSection(*host, record);
  if (options.emit == Level::Assembly)
    return generateCode(*host, cpu, options.timer,
                        llvm::CodeGenFileType::AssemblyFile);
  return generateCode(*host, cpu, options.timer);
}

static int64_t embeddedBytes(mlir::ModuleOp prepare) {
  Signature signature = Signature::of(entriesOf(prepare).front());
  int64_t bytes = 0;
  for (const Slot &slot :
       llvm::drop_begin(signature.slots, signature.numArgumentSlots))
    bytes += product(slot.sizes).hint() * info(slot.dtype).bytes;
  return bytes;
}

llvm::Error thunderc::generate(ArrayRef<mlir::ModuleOp> variants,
                               mlir::ModuleOp prepare, const Cpu &cpu,
                               const Options &options, StringRef record,
                               Compiled &compiled) {
  mlir::ModuleOp module = variants.front();
  if (options.emit != Level::Library)
    return compileProgram(module, cpu, options, std::nullopt)
        .moveInto(compiled.bytes);

  Jobs jobs(options.timer);
  std::optional<int64_t> weightBytes;
  std::optional<Cpu> baseline;
  if (prepare) {
    weightBytes = options.externalWeights ? 0 : embeddedBytes(prepare);
    if (llvm::Error error = timed(options.timer, "passes for the weights", [&] {
                              return lowerPrepare(prepare, options.optimize);
                            }).moveInto(baseline))
      return error;
    jobs.addLibrary(
        prepare, *baseline,
        [&](const Cpu &own) {
          return compileProgram(prepare, own, {.timer = options.timer},
                                std::nullopt);
        },
        compiled.prepare);
  }
  jobs.addLibrary(
      module, cpu,
      [&](const Cpu &own) {
        return compileProgram(module, own, options, weightBytes, record);
      },
      compiled.bytes);
  for (auto [index, variant, older] :
       llvm::enumerate(variants.drop_front(), options.olderCpus)) {
    renameKernels(variant, older.name() + "." + std::to_string(index + 1));
    jobs.addLibrary(
        variant, older,
        [&, variant, index](const Cpu &own) {
          return compileProgram(variant, own, options, weightBytes, "",
                                index + 1);
        },
        compiled.bytes);
  }
  jobs.linkAs(compiled.bytes,
              {.isShared = options.format == Format::SharedLibrary,
               .name = options.name,
               .isCuda = options.gpu.has_value(),
               .isAArch64 = cpu.architecture() == Architecture::AArch64,
               .hasWeights = weightBytes.has_value()});
  return jobs.run(*module.getContext());
}

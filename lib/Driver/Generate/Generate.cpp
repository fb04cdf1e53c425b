//===- Generate.cpp - The levels below MLIR -------------------------------===//

#include "Generate/Generate.h"
#include "Diagnostics/Timing.h"
#include "Generate/DeviceCode.h"
#include "Generate/Jobs.h"
#include "Generate/Variants.h"
#include "Weights/Prepare.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Target/Descriptor.h"
#include "thunderc/Target/RecordSection.h"
#include "thunderc/Target/WeightsSection.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace thunderc;

/// Aligning the weights costs the file up to 2 MB.
static constexpr int64_t leastBytesOnHugePages = 16 << 20;

/// `listing` receives the LLVM IR or the PTX, if that is where to stop.
static llvm::Error compileDevice(mlir::Operation *source,
                                 const llvm::Module &host,
                                 const Options &options, DeviceCode &code,
                                 std::string &listing) {
  std::unique_ptr<llvm::Module> module =
      source ? mlir::translateModuleToLLVMIR(source, host.getContext(),
                                             deviceModuleName)
             : nullptr;
  if (!module)
    return untranslatable();

  const llvm::Function *constant =
      host.getFunction("thunderc_rt_cuda_constant");
  code.numConstants = constant ? constant->getNumUses() : 0;
  code.usesBlas = host.getFunction("thunderc_rt_cuda_gemm") != nullptr;
  return compileDeviceCode(*module, options, code, listing);
}

/// Returns a listing, or for a library, its first object. With `weightBytes`,
/// that has a section for so many.
static llvm::Expected<std::string>
compileProgram(mlir::ModuleOp module, const Cpu &cpu, const Options &options,
               std::optional<int64_t> weightBytes, StringRef record = "",
               unsigned variant = 0) {
  mlir::FailureOr<Signature> signature = Signature::read(module);
  mlir::FailureOr<SizeTable> sizes = SizeTable::read(module);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> host =
      translate(module, context, options.timer);
  if (failed(signature) || failed(sizes) || !host)
    return untranslatable();

  DeviceCode device;
  std::string listing;
  if (options.gpu)
    if (llvm::Error error = timed(options.timer, "device code", [&] {
          return compileDevice(module.lookupSymbol(deviceModuleName), *host,
                               options, device, listing);
        }))
      return error;
  if (options.emit == Level::Ptx)
    return listing;

  optimize(*host, cpu, options.timer);
  if (options.emit == Level::Llvm)
    return listing + llvm::to_string(*host);
  addDescriptor(*host, *signature, cpu.features(),
                options.gpu ? &device : nullptr, &*sizes);
  if (!options.olderCpus.empty())
    chainDescriptor(*host, variant, options.olderCpus.size() + 1);
  if (weightBytes)
    addWeightsSection(*host, *weightBytes >= leastBytesOnHugePages);
  if (!record.empty())
    addRecordSection(*host, record);
  if (options.emit == Level::Assembly)
    return generateCode(*host, cpu, options.timer,
                        llvm::CodeGenFileType::AssemblyFile);
  return generateCode(*host, cpu, options.timer);
}

static int64_t embeddedBytes(mlir::ModuleOp prepare) {
  Signature signature = *Signature::read(prepare);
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
        [&options, variant, index](const Cpu &own) {
          return compileProgram(variant, own, options, std::nullopt, "",
                                index + 1);
        },
        compiled.bytes);
  }
  jobs.linkAs(compiled.bytes,
              {.isShared = options.format == Format::SharedLibrary,
               .name = options.name});
  return jobs.run(*module.getContext());
}

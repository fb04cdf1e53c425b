//===- Cpu.cpp - What a CPU is like ---------------------------------------===//

#include "thunderc/Target/Cpu.h"
#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Kernel/Targets.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace thunderc;

namespace {
struct Core {
  llvm::StringLiteral prefix = "";
  int64_t l1KiB, l2KiB, streamingMiB, prefetchElements = 512, chains = 4;
};
} // namespace

/// A CPU takes the first row whose prefix starts its name. We do not ask this
/// machine, since the same flags must give the same library anywhere. Zen's L3
/// is far faster than memory, so streaming stores pay only past its size. A
/// Xeon's is not, so there they pay past L2.
static constexpr Core cores[] = {
    {"znver5", 48, 1024, 28},
    {"znver4", 32, 1024, 28},
    {"znver3", 32, 512, 28},
    // Zen 1 and 2 lose a sixth of their bandwidth if they prefetch further.
    // Their multiply-adds are slow to finish, and they look only a little way
    // ahead.
    {"znver", 32, 512, 16, 128, 8},
    {"icelake-server", 48, 1280, 6},
    {"sapphirerapids", 48, 2048, 8},
    {"emeraldrapids", 48, 2048, 8},
    {"graniterapids", 48, 2048, 8},
    {"skylake-avx512", 32, 1024, 6},
    {"cascadelake", 32, 1024, 6},
    {"cooperlake", 32, 1024, 6},
    {"x86-64-v4", 32, 1024, 24},
    {"", 32, 512, 24},
};

/// The optional features of Arm's that a library can use and ask for. A CPU is
/// named for one of them, and has those before it too.
static constexpr llvm::StringLiteral armFeatures[] = {"dotprod", "i8mm"};

static llvm::Triple initialize(Architecture architecture) {
  if (architecture == Architecture::AArch64) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return llvm::Triple("aarch64-unknown-linux-gnu");
  }
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  return llvm::Triple("x86_64-pc-linux-gnu");
}

/// Only where the host differs from its model: LLVM hashes the list each time
/// that a pass asks for the subtarget.
static void addHostFeatures(const llvm::Triple &triple, llvm::StringRef model,
                            llvm::SubtargetFeatures &features) {
  std::string error;
  std::unique_ptr<llvm::MCSubtargetInfo> cpu(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createMCSubtargetInfo(triple, model, ""));
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  for (const llvm::SubtargetFeatureKV &feature : cpu->getAllProcessorFeatures())
    if (auto found = host.find(feature.Key);
        found != host.end() &&
        found->second != cpu->hasFeature(feature.Value)) {
      features.AddFeature(feature.Key, found->second);
      cpu->ApplyFeatureFlag(features.getFeatures().back());
    }
}

llvm::Expected<Cpu> Cpu::create(llvm::StringRef name,
                                Architecture architecture) {
  llvm::Triple triple = initialize(architecture);
  llvm::SubtargetFeatures features;
  if (architecture == Architecture::AArch64) {
    features.AddFeature("neon");
    if (const auto *last = llvm::find(armFeatures, name);
        last != std::end(armFeatures))
      for (llvm::StringRef feature : llvm::ArrayRef(armFeatures, last + 1))
        features.AddFeature(feature);
    else if (!name.empty() && name != "generic")
      return llvm::createStringError(
          "unknown CPU '" + name +
          "': aarch64 has 'generic', 'dotprod' and 'i8mm'");
    name = "generic";
  } else if (name.empty() || name == "native") {
    // A virtual machine may hide features that the model has.
    name = llvm::sys::getHostCPUName();
    addHostFeatures(triple, name, features);
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) ==
             llvm::X86::CK_None) {
    return llvm::createStringError("unknown CPU '" + name +
                                   "': expected native, x86-64-v2, x86-64-v3, "
                                   "x86-64-v4 or a name such as znver4");
  }

  std::string error;
  llvm::TargetOptions options;
  // Fusing a multiply-add changes results, so only the emitters may do it.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.UseInitArray = true;
  return Cpu(std::shared_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, name, features.getString(), options,
                                llvm::Reloc::PIC_, std::nullopt,
                                llvm::CodeGenOptLevel::Default)));
}

llvm::Expected<std::vector<Cpu>> Cpu::createAll(llvm::StringRef names,
                                                llvm::StringRef triple) {
  llvm::Triple parsed(
      llvm::Triple::normalize(triple.empty() ? "x86_64-linux-gnu" : triple));
  bool isArm = parsed.getArch() == llvm::Triple::aarch64;
  if ((!isArm && parsed.getArch() != llvm::Triple::x86_64) ||
      !parsed.isOSLinux() ||
      (parsed.hasEnvironment() && parsed.getEnvironment() != llvm::Triple::GNU))
    return llvm::createStringError(
        "unsupported triple '" + triple +
        "': expected x86_64-linux-gnu or aarch64-linux-gnu");
  std::vector<Cpu> cpus;
  for (llvm::StringRef name : llvm::split(names, ',')) {
    llvm::Expected<Cpu> cpu =
        create(name, isArm ? Architecture::AArch64 : Architecture::X86);
    if (!cpu)
      return cpu.takeError();
    if (llvm::none_of(cpus, [&](const Cpu &other) {
          return other.features() == cpu->features();
        }))
      cpus.push_back(*cpu);
  }
  // Of equal vectors, the CPU with more features is the more particular.
  auto rank = [](const Cpu &cpu) {
    return std::tuple(cpu.vectorBytes(), cpu.features().size(), cpu.name());
  };
  llvm::sort(cpus,
             [&](const Cpu &a, const Cpu &b) { return rank(a) > rank(b); });
  return cpus;
}

Cpu Cpu::clone(llvm::CodeGenOptLevel level) const {
  return Cpu(std::shared_ptr<llvm::TargetMachine>(
      target->getTarget().createTargetMachine(
          target->getTargetTriple(), target->getTargetCPU(),
          target->getTargetFeatureString(), target->Options,
          target->getRelocationModel(), target->getCodeModel(), level)));
}

std::string Cpu::name() const {
  bool isNamedForFeature =
      architecture() == Architecture::AArch64 && !features().empty();
  return isNamedForFeature ? armFeatures[features().size() - 1].str()
                           : target->getTargetCPU().str();
}

Architecture Cpu::architecture() const {
  return target->getTargetTriple().isAArch64() ? Architecture::AArch64
                                               : Architecture::X86;
}

std::string Cpu::triple() const { return target->getTargetTriple().str(); }

static kernel::Isa isaOf(const llvm::TargetMachine &target) {
  const llvm::MCSubtargetInfo &cpu = *target.getMCSubtargetInfo();
  if (target.getTargetTriple().isAArch64())
    return kernel::Isa::Neon;
  if (cpu.checkFeatures("+avx512f,+avx512bw,+avx512dq,+avx512vl"))
    return kernel::Isa::Avx512;
  return cpu.checkFeatures("+avx2,+fma,+f16c") ? kernel::Isa::Avx2
                                               : kernel::Isa::Sse42;
}

unsigned Cpu::vectorBytes() const {
  return kernel::vectorBytesOf(isaOf(*target));
}

kernel::CpuAttr Cpu::describe(mlir::MLIRContext *context) const {
  context->loadDialect<kernel::KernelDialect>();
  llvm::StringRef name = target->getTargetCPU();
  std::vector<std::string> present = features();
  // Intel's bf16 instruction takes as long as two multiply-adds, or longer.
  if (!name.starts_with("znver"))
    llvm::erase(present, "avx512bf16");
  llvm::SmallSetVector<llvm::StringRef, 4> useful;
  for (const kernel::DotInstruction &dot : kernel::dotInstructions)
    if (llvm::is_contained(present, dot.feature))
      useful.insert(dot.feature);
  mlir::ArrayAttr dots;
  if (!useful.empty())
    dots = mlir::Builder(context).getStrArrayAttr(useful.getArrayRef());
  // A Neoverse core's caches. It notices runs of stores by itself.
  if (architecture() == Architecture::AArch64)
    return kernel::CpuAttr::get(context, kernel::Isa::Neon, dots, 64 << 10,
                                1 << 20, INT64_MAX, Core().prefetchElements,
                                Core().chains);
  const Core &sizes = *llvm::find_if(
      cores, [&](const Core &row) { return name.starts_with(row.prefix); });
  return kernel::CpuAttr::get(context, isaOf(*target), dots, sizes.l1KiB << 10,
                              sizes.l2KiB << 10, sizes.streamingMiB << 20,
                              sizes.prefetchElements, sizes.chains);
}

std::vector<std::string> Cpu::features() const {
  std::vector<std::string> names;
  for (const llvm::SubtargetFeatureKV &feature :
       target->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    if (architecture() == Architecture::X86 ||
        llvm::is_contained(armFeatures, feature.Key))
      names.emplace_back(feature.Key);
  return names;
}

//===- Cpu.cpp - What a CPU is like ---------------------------------------===//

#include "thunderc/Target/Cpu.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace thunderc;

namespace {
struct Caches {
  llvm::StringLiteral prefix;
  int64_t l1KiB, l2KiB, streamingMiB;
};
} // namespace

/// By the name's first match, not by asking this machine: the same flags must
/// give the same library anywhere. Zen's L3 is faster than memory by far, so
/// streaming pays only past its size; a Xeon's is not, so it pays past L2.
static constexpr Caches caches[] = {
    {"znver5", 48, 1024, 28},        {"znver4", 32, 1024, 28},
    {"znver", 32, 512, 16},          {"icelake-server", 48, 1280, 6},
    {"sapphirerapids", 48, 2048, 8}, {"emeraldrapids", 48, 2048, 8},
    {"graniterapids", 48, 2048, 8},  {"skylake-avx512", 32, 1024, 6},
    {"cascadelake", 32, 1024, 6},    {"cooperlake", 32, 1024, 6},
    {"x86-64-v4", 32, 1024, 24},     {"", 32, 512, 24},
};

llvm::Expected<Cpu> Cpu::create(llvm::StringRef name) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();

  llvm::SubtargetFeatures features;
  if (name == "native") {
    // A virtual machine may hide features that the model has.
    name = llvm::sys::getHostCPUName();
    std::map<std::string, bool> sorted;
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      sorted[feature.first().str()] = feature.second;
    for (const auto &[feature, present] : sorted)
      features.AddFeature(feature, present);
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) ==
             llvm::X86::CK_None) {
    return llvm::createStringError("unknown CPU '" + name +
                                   "': expected native, x86-64-v2, x86-64-v3, "
                                   "x86-64-v4 or a name such as znver4");
  }

  llvm::Triple triple("x86_64-pc-linux-gnu");
  std::string error;
  llvm::TargetOptions options;
  // Which multiply-adds are fused is decided above; it changes results.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.UseInitArray = true;
  return Cpu(std::shared_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, name, features.getString(), options,
                                llvm::Reloc::PIC_, std::nullopt,
                                llvm::CodeGenOptLevel::Default)));
}

Cpu Cpu::clone() const {
  return Cpu(std::shared_ptr<llvm::TargetMachine>(
      target->getTarget().createTargetMachine(
          target->getTargetTriple(), target->getTargetCPU(),
          target->getTargetFeatureString(), target->Options,
          target->getRelocationModel(), target->getCodeModel(),
          target->getOptLevel())));
}

std::string Cpu::name() const { return target->getTargetCPU().str(); }

Machine Cpu::machine() const {
  const llvm::MCSubtargetInfo &cpu = *target->getMCSubtargetInfo();
  bool isWide = cpu.checkFeatures("+avx512f,+avx512bw,+avx512dq,+avx512vl");
  bool hasFma = cpu.checkFeatures("+avx2,+fma,+f16c");
  const Caches &sizes = *llvm::find_if(caches, [&](const Caches &row) {
    return target->getTargetCPU().starts_with(row.prefix);
  });
  return {.vectorBytes = isWide   ? 64U
                         : hasFma ? 32U
                                  : 16U,
          .vectorRegisters = isWide ? 32U : 16U,
          .hasFma = hasFma,
          // Intel's take as long as the two multiply-adds, or longer.
          .hasBf16Pairs = isWide && cpu.checkFeatures("+avx512bf16") &&
                          target->getTargetCPU().starts_with("znver"),
          .l1Bytes = sizes.l1KiB << 10,
          .l2Bytes = sizes.l2KiB << 10,
          .streamingBytes = sizes.streamingMiB << 20};
}

std::vector<std::string> Cpu::features() const {
  std::vector<std::string> names;
  for (const llvm::SubtargetFeatureKV &feature :
       target->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    names.emplace_back(feature.Key);
  return names;
}

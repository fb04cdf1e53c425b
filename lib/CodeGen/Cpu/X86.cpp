//===- X86.cpp - SSE4.2, AVX2 and AVX-512 ---------------------------------===//

#include "Cpu/CpuInstructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using llvm::StringRef;
using mlir::Value;
using mlir::ValueRange;
using namespace thunderc;
using namespace thunderc::codegen;

namespace {
struct X86 : CpuInstructions {
  /// The intrinsics of pmaddwd and pmaddubsw are named for each width.
  X86(StringRef abi, StringRef ofPairs, StringRef ofBytes)
      : ofPairs(ofPairs), ofBytes(ofBytes) {
    registerPrefix = "xmm";
    vectorAbi = abi;
  }
  void fenceStreamingStores(Builder &b) override {
    mlir::LLVM::CallIntrinsicOp::create(
        b, b.getStringAttr("llvm.x86.sse.sfence"), {});
  }
  Value emitDot(Builder &b, StringRef name, Value lhs, Value rhs,
                Value sums) override {
    auto as = [&](unsigned bits, Value words) {
      return reinterpret(b, words, b.getIntegerType(bits));
    };
    auto add = [&](Value x, Value y) {
      return mlir::arith::AddIOp::create(b, x, y).getResult();
    };
    name.consume_back(".vex");
    // The instructions take their unsigned bytes first.
    if (name.consume_back(".u"))
      std::swap(lhs, rhs);
    if (name == "vpmaddwd")
      return add(sums, intrinsic(b, ofPairs, {as(16, lhs), as(16, rhs)},
                                 sums.getType()));
    if (name == "vpmaddubsw") {
      Value halves = as(16, sums);
      return as(32, add(halves, intrinsic(b, ofBytes, {as(8, rhs), as(8, lhs)},
                                          halves.getType())));
    }
    if (name != "vpdpbusd" && name != "vpdpwssd")
      return nullptr;
    unsigned bits = name == "vpdpbusd" ? 8 : 16;
    return intrinsic(
        b, "llvm.x86.avx512." + name + "." + llvm::Twine(32 * lanesOf(sums)),
        {sums, as(bits, rhs), as(bits, lhs)});
  }
  Value widenSums(Builder &b, Value sums) override {
    Value halves = reinterpret(b, sums, b.getI16Type());
    return intrinsic(b, ofPairs, {halves, integer(b, 1, halves.getType())},
                     sums.getType());
  }

  StringRef ofPairs, ofBytes;
};

struct Avx2 final : X86 {
  static constexpr int64_t lanes = 8;

  Avx2() : X86("d", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx2.pmadd.ub.sw") {
    // On Zen 3, a masked store takes as long as twelve plain ones.
    features = {.fma = true,
                .f16 = true,
                .masks = Masks::LoadsOfWords,
                .permutedLanes = lanes};
    registerConstraint = "v";
  }
  Value permute(Builder &b, Value source, Value indices) override {
    return intrinsic(b, "llvm.x86.avx2.permps", {source, indices});
  }
  /// AVX-512 does without: its masks make the general way nearly as short.
  Value truncate(Builder &b, Value x) override {
    if (lanesOf(x) == 1)
      return nullptr;
    return forEachRegister(b, x, lanes, [&](ValueRange registers) {
      return intrinsic(b, "llvm.x86.avx.cvtt.ps2dq.256", registers,
                       withLanes(b.getI32Type(), lanes));
    });
  }
};

struct Avx512 final : X86, InstructionSet::Shortcuts {
  static constexpr int64_t lanes = 16;

  Avx512()
      : X86("e", "llvm.x86.avx512.pmaddw.d.512",
            "llvm.x86.avx512.pmaddubs.w.512") {
    features = {.fma = true,
                .f16 = true,
                .wideCasts = true,
                .gathers = true,
                .masks = Masks::All,
                .permutedLanes = lanes};
    registerConstraint = "v";
  }
  Value permute(Builder &b, Value source, Value indices) override {
    return intrinsic(b, "llvm.x86.avx512.permvar.sf.512", {source, indices});
  }
  Value emitDot(Builder &b, StringRef name, Value lhs, Value rhs,
                Value sums) override {
    if (name == "vdpbf16ps")
      return intrinsic(b, "llvm.x86.avx512bf16.dpbf16ps.512",
                       {sums, reinterpret(b, lhs, b.getBF16Type()),
                        reinterpret(b, rhs, b.getBF16Type())});
    return X86::emitDot(b, name, lhs, rhs, sums);
  }

  // Scalars use these instructions too, and so get the same bits as vectors.
  Shortcuts *shortcuts() override { return this; }
  Value scale(Builder &b, Value x, Value n) override {
    return unmasked(b, "scalef", {x, n});
  }
  Value exponent(Builder &b, Value x) override {
    return unmasked(b, "getexp", x);
  }
  Value significand(Builder &b, Value x) override {
    constexpr int aroundOne = 0b0011, dropSign = 0b0100, negativeIsNan = 0b1000;
    return unmasked(b, "getmant", x, aroundOne | dropSign | negativeIsNan);
  }
  Value lookUp(Builder &b, const float (&table)[16], Value index) override {
    Value entries =
        mlir::arith::ConstantOp::create(b, b.getF32VectorAttr(table));
    return forEachRegister(b, index, lanes, [&](ValueRange indices) {
      return permute(b, entries, indices.front());
    });
  }

  /// Emits an instruction that LLVM offers only with a mask and a rounding
  /// mode. It still folds a later select into the mask.
  static Value unmasked(Builder &b, StringRef name, ValueRange operands,
                        std::optional<int> immediate = std::nullopt) {
    constexpr int currentRounding = 4;
    return forEachRegister(b, operands, lanes, [&](ValueRange registers) {
      llvm::SmallVector<Value> arguments(registers);
      if (immediate)
        arguments.push_back(integer(b, *immediate, b.getI32Type()));
      arguments.append({registers.front(),
                        integer(b, -1, b.getIntegerType(lanes)),
                        integer(b, currentRounding, b.getI32Type())});
      return intrinsic(b, "llvm.x86.avx512.mask." + name + ".ps.512",
                       arguments);
    });
  }
};
} // namespace

std::unique_ptr<CpuInstructions> codegen::createSse42() {
  return std::make_unique<X86>("b", "llvm.x86.sse2.pmadd.wd",
                               "llvm.x86.ssse3.pmadd.ub.sw.128");
}
std::unique_ptr<CpuInstructions> codegen::createAvx2() {
  return std::make_unique<Avx2>();
}
std::unique_ptr<CpuInstructions> codegen::createAvx512() {
  return std::make_unique<Avx512>();
}

//===- CpuMath.cpp - glibc's and AVX-512's mathematics --------------------===//

#include "Cpu/CpuMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace thunderc {
namespace {

/// `count` lanes of `vector` from `first` on, starting over at its end.
Value takeLanes(ImplicitLocOpBuilder &builder, Value vector, int64_t first,
                int64_t count) {
  int64_t length = cast<VectorType>(vector.getType()).getNumElements();
  if (count == length)
    return vector;
  SmallVector<int64_t> lanes;
  for (int64_t lane : llvm::seq(first, first + count))
    lanes.push_back(lane % length);
  return vector::ShuffleOp::create(builder, vector, vector, lanes);
}

/// Joins a power-of-two number of equally long vectors.
Value concatenate(ImplicitLocOpBuilder &builder, ArrayRef<Value> pieces) {
  if (pieces.size() == 1)
    return pieces.front();
  Value low = concatenate(builder, pieces.take_front(pieces.size() / 2));
  Value high = concatenate(builder, pieces.drop_front(pieces.size() / 2));
  int64_t length = cast<VectorType>(low.getType()).getNumElements();
  return vector::ShuffleOp::create(builder, low, high,
                                   llvm::to_vector(llvm::seq(2 * length)));
}

/// Applies `emit`, which takes vectors of exactly `lanes` lanes, to scalars or
/// to vectors of any length.
Value inRegisters(ImplicitLocOpBuilder &builder, ValueRange operands,
                  int64_t lanes, function_ref<Value(ValueRange)> emit) {
  auto type = dyn_cast<VectorType>(operands.front().getType());
  if (!type) {
    auto splats = llvm::map_to_vector(operands, [&](Value scalar) -> Value {
      return vector::BroadcastOp::create(
          builder, VectorType::get(lanes, scalar.getType()), scalar);
    });
    return vector::ExtractOp::create(builder, emit(splats), 0);
  }
  SmallVector<Value> pieces;
  for (int64_t first = 0; first < type.getNumElements(); first += lanes)
    pieces.push_back(emit(llvm::map_to_vector(operands, [&](Value operand) {
      return takeLanes(builder, operand, first, lanes);
    })));
  return takeLanes(builder, concatenate(builder, pieces), 0,
                   type.getNumElements());
}

/// Scalars use these instructions too, and so get the same bits as vectors.
class Avx512 final : public MathLibrary::Shortcuts {
public:
  Value scale(ImplicitLocOpBuilder &builder, Value x, Value n) override {
    return unmasked(builder, "scalef", {x, n});
  }
  Value exponent(ImplicitLocOpBuilder &builder, Value x) override {
    return unmasked(builder, "getexp", x);
  }
  Value significand(ImplicitLocOpBuilder &builder, Value x) override {
    constexpr int aroundOne = 0b0011, dropSign = 0b0100, negativeIsNan = 0b1000;
    return unmasked(builder, "getmant", x,
                    aroundOne | dropSign | negativeIsNan);
  }
  Value lookUp(ImplicitLocOpBuilder &builder, const float (&table)[16],
               Value index) override {
    Value entries = arith::ConstantOp::create(
        builder,
        DenseElementsAttr::get(VectorType::get(lanes, builder.getF32Type()),
                               ArrayRef(table)));
    return inRegisters(builder, index, lanes, [&](ValueRange indices) {
      return intrinsic(builder, "permvar.sf", {entries, indices.front()});
    });
  }

private:
  static constexpr int64_t lanes = 16;

  static Value intrinsic(ImplicitLocOpBuilder &builder, const Twine &name,
                         ValueRange arguments) {
    return LLVM::CallIntrinsicOp::create(
               builder, arguments.front().getType(),
               builder.getStringAttr("llvm.x86.avx512." + name + ".512"),
               arguments)
        .getResult(0);
  }

  /// Emits an instruction that LLVM offers only with a mask and a rounding
  /// mode. It still folds a later select into the mask.
  static Value unmasked(ImplicitLocOpBuilder &builder, StringRef name,
                        ValueRange operands,
                        std::optional<int> immediate = std::nullopt) {
    constexpr int currentRounding = 4;
    return inRegisters(builder, operands, lanes, [&](ValueRange registers) {
      SmallVector<Value> arguments(registers);
      if (immediate)
        arguments.push_back(
            arith::ConstantIntOp::create(builder, *immediate, 32));
      arguments.append(
          {registers.front(), arith::ConstantIntOp::create(builder, -1, lanes),
           arith::ConstantIntOp::create(builder, currentRounding, 32)});
      return intrinsic(builder, "mask." + name + ".ps", arguments);
    });
  }
};

bool isInLibmvec(StringRef name) { return name != "fmod" && name != "lgamma"; }

} // namespace

MathLibrary::Features CpuMath::features() const {
  return {.fma = machine.hasFma,
          .f16 = machine.vectorBytes >= 32,
          .wideCasts = machine.vectorBytes == 64,
          .isCpu = true};
}

MathLibrary::Shortcuts *CpuMath::shortcuts() {
  static Avx512 avx512;
  return machine.vectorBytes == 64 ? &avx512 : nullptr;
}

/// With AVX-512's masks, the general way is nearly as short.
Value CpuMath::truncate(ImplicitLocOpBuilder &builder, Value x) {
  constexpr int64_t lanes = 8;
  if (machine.vectorBytes != 4 * lanes || !isa<VectorType>(x.getType()))
    return nullptr;
  return inRegisters(builder, x, lanes, [&](ValueRange registers) {
    return LLVM::CallIntrinsicOp::create(
               builder, VectorType::get(lanes, builder.getI32Type()),
               builder.getStringAttr("llvm.x86.avx.cvtt.ps2dq.256"), registers)
        .getResult(0);
  });
}

Value CpuMath::call(ImplicitLocOpBuilder &builder, StringRef name,
                    ValueRange operands) {
  Type element = getElementTypeOrSelf(operands.front());
  std::string symbol = (name + (element.isF32() ? "f" : "")).str();
  auto type = dyn_cast<VectorType>(operands.front().getType());
  if (!type)
    return callSymbol(builder, symbol, operands);

  // On aarch64, glibc has had these functions only since 2.38.
  auto triple = module->getAttrOfType<StringAttr>(
      LLVM::LLVMDialect::getTargetTripleAttrName());
  if (isInLibmvec(name) &&
      !(triple && triple.strref().starts_with("aarch64"))) {
    // The names are those of the x86-64 vector function ABI.
    int64_t lanes = 8 * machine.vectorBytes / element.getIntOrFloatBitWidth();
    char isa = machine.vectorBytes == 64   ? 'e'
               : machine.vectorBytes == 32 ? 'd'
                                           : 'b';
    symbol = llvm::formatv("_ZGV{0}N{1}{2}_{3}", isa, lanes,
                           std::string(operands.size(), 'v'), symbol);
    return inRegisters(builder, operands, lanes, [&](ValueRange registers) {
      return callSymbol(builder, symbol, registers);
    });
  }

  Value result = operands.front();
  for (int64_t lane : llvm::seq(type.getNumElements())) {
    auto scalars = llvm::map_to_vector(operands, [&](Value operand) -> Value {
      return vector::ExtractOp::create(builder, operand, lane);
    });
    result = vector::InsertOp::create(
        builder, callSymbol(builder, symbol, scalars), result, lane);
  }
  return result;
}

Value CpuMath::callSymbol(ImplicitLocOpBuilder &builder, StringRef symbol,
                          ValueRange operands) {
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol);
  if (!callee) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(module.getBody());
    SmallVector<Type> types(operands.getTypes());
    callee = LLVM::LLVMFuncOp::create(
        builder, symbol, LLVM::LLVMFunctionType::get(types.front(), types));
    // Nothing reads errno, so LLVM may hoist and merge calls. It may not swap
    // them for other functions.
    callee.setMemoryEffectsAttr(LLVM::MemoryEffectsAttr::get(
        builder.getContext(),
        SmallVector<LLVM::ModRefInfo>(6, LLVM::ModRefInfo::NoModRef)));
    callee.setNoUnwind(true);
    callee.setWillReturn(true);
    callee.setPassthroughAttr(builder.getStrArrayAttr({"nobuiltin"}));
  }
  return LLVM::CallOp::create(builder, callee, operands).getResult();
}

} // namespace thunderc

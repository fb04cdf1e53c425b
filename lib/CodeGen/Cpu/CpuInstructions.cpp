//===- CpuInstructions.cpp - What a CPU's kernels can use -----------------===//

#include "Cpu/CpuInstructions.h"

#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace thunderc;
using namespace thunderc::codegen;

std::unique_ptr<CpuInstructions> CpuInstructions::of(ModuleOp module) {
  // By kernel::Isa.
  static constexpr std::array factories{createSse42, createAvx2, createAvx512,
                                        createNeon};
  kernel::CpuAttr cpu = kernel::cpuOf(module);
  std::unique_ptr<CpuInstructions> result =
      factories[llvm::to_underlying(cpu.getIsa())]();
  result->module = module;
  result->cpu = cpu;
  return result;
}

static int64_t bitsOf(Value value) {
  return lanesOf(value) * getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

bool CpuInstructions::fillsRegister(Value vector) const {
  return bitsOf(vector) == int64_t{8} * cpu.getVectorBytes();
}

Value CpuInstructions::intrinsic(Builder &b, const Twine &name,
                                 ValueRange arguments, Type result) {
  return LLVM::CallIntrinsicOp::create(
             b, result ? result : arguments.front().getType(),
             b.getStringAttr(name), arguments)
      .getResult(0);
}

Value CpuInstructions::reinterpret(Builder &b, Value vector, Type element) {
  return LLVM::BitcastOp::create(
      b, withLanes(element, bitsOf(vector) / element.getIntOrFloatBitWidth()),
      vector);
}

bool CpuInstructions::isNative(const kernel::DotInstruction &dot,
                               Value sums) const {
  return cpu.hasFeature(dot.feature) && fillsRegister(sums);
}

Value CpuInstructions::tryDot(Builder &b, const kernel::DotInstruction &dot,
                              Value lhs, Value rhs, Value sums) {
  return isNative(dot, sums) ? emitDot(b, dot.name, lhs, rhs, sums) : nullptr;
}

static void emitEmptyAssembly(ImplicitLocOpBuilder &b, ValueRange operands,
                              ArrayRef<std::string> constraints) {
  LLVM::InlineAsmOp::create(b, TypeRange(), operands, "",
                            llvm::join(constraints, ","),
                            /*has_side_effects=*/true, /*is_align_stack=*/false,
                            LLVM::TailCallKind::None, nullptr, nullptr);
}

void CpuInstructions::clobberRegisters(Builder &b) const {
  SmallVector<std::string> clobbers;
  for (int number = 0; number < 32; ++number)
    clobbers.push_back(("~{" + registerPrefix + Twine(number) + "}").str());
  emitEmptyAssembly(b, {}, clobbers);
}

void CpuInstructions::pinSums(Builder &b, ValueRange sums) const {
  // With no operands, it still holds the loads back.
  Type element = getElementTypeOrSelf(sums.front());
  if (registerConstraint.empty() || !fillsRegister(sums.front()) ||
      !(element.isFloat() || element.isInteger(32)))
    sums = {};
  emitEmptyAssembly(
      b, sums, SmallVector<std::string>(sums.size(), registerConstraint.str()));
}

static bool isInLibmvec(StringRef name) {
  return name != "fmod" && name != "lgamma";
}

Value CpuInstructions::call(Builder &b, StringRef name, ValueRange operands) {
  Type element = getElementTypeOrSelf(operands.front());
  std::string symbol = (name + (element.isF32() ? "f" : "")).str();
  auto apply = [&](ValueRange parts) { return callSymbol(b, symbol, parts); };
  if (lanesOf(operands.front()) == 1 || vectorAbi.empty() || !isInLibmvec(name))
    return forEachLane(b, operands, apply);
  int64_t lanes = 8 * cpu.getVectorBytes() / element.getIntOrFloatBitWidth();
  symbol = llvm::formatv("_ZGV{0}N{1}{2}_{3}", vectorAbi, lanes,
                         std::string(operands.size(), 'v'), symbol);
  return forEachRegister(b, operands, lanes, apply);
}

Value CpuInstructions::callSymbol(Builder &b, StringRef symbol,
                                  ValueRange operands) {
  SmallVector<Type> types(operands.getTypes());
  LLVM::LLVMFuncOp callee =
      *LLVM::lookupOrCreateFn(b, module, symbol, types, types.front());
  // Nothing reads errno, so LLVM may hoist and merge calls. It may not swap
  // them for other functions.
  callee.setMemoryEffectsAttr(LLVM::MemoryEffectsAttr::get(
      b.getContext(),
      SmallVector<LLVM::ModRefInfo>(6, LLVM::ModRefInfo::NoModRef)));
  callee.setNoUnwind(true);
  callee.setWillReturn(true);
  callee.setPassthroughAttr(b.getStrArrayAttr({"nobuiltin"}));
  return LLVM::CallOp::create(b, callee, operands).getResult();
}

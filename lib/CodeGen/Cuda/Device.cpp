//===- Device.cpp - The gpu and NVVM dialects -----------------------------===//

#include "Cuda/Device.h"

#include "thunderc/CodeGen/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace thunderc;
using namespace thunderc::codegen;
using mlir::Type;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace NVVM = mlir::NVVM;

void thunderc::registerCudaDialects(mlir::DialectRegistry &registry) {
  Device::addDialects(registry);
  mlir::registerGPUDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
}

void Device::addDialects(mlir::DialectRegistry &registry) {
  registry.insert<mlir::gpu::GPUDialect, NVVM::NVVMDialect>();
}

Device::Device(mlir::ModuleOp host) {
  features = {.fma = true,
              .f16 = true,
              .bf16 = true,
              .extrema = true,
              .exponentials = true,
              .wideCasts = true,
              .wideShifts = false,
              .fastF64 = false,
              .fastBranches = false,
              .nanPayloads = false,
              .gathers = true,
              .masks = Masks::All};
  auto b = Builder::atBlockBegin(host.getLoc(), host.getBody());
  block = mlir::gpu::GPUModuleOp::create(b, deviceModuleName).getBody();
}

static LLVM::LLVMFuncOp functionAt(Builder &b) {
  return b.getBlock()->getParent()->getParentOfType<LLVM::LLVMFuncOp>();
}

void Device::markKernel(LLVM::LLVMFuncOp function, int64_t threads) {
  mlir::Builder b(function);
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    b.getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                    b.getDenseI32ArrayAttr(static_cast<int32_t>(threads)));
}

void Device::markResident(Builder &b, int64_t blocks) {
  functionAt(b)->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                         b.getI32IntegerAttr(static_cast<int32_t>(blocks)));
}

void Device::markWaiting(LLVM::LLVMFuncOp function) {
  function.setPassthroughAttr(
      mlir::Builder(function).getStrArrayAttr({"thunderc-waits"}));
}

Value Device::threadIndex(Builder &b) {
  return NVVM::ThreadIdXOp::create(b, b.getI32Type());
}
Value Device::blockIndex(Builder &b) {
  return NVVM::BlockIdXOp::create(b, b.getI32Type());
}
void Device::barrier(Builder &b) { NVVM::Barrier0Op::create(b); }

Value Device::shuffle(Builder &b, Value value, Value lane) {
  Type i32 = b.getI32Type();
  auto word = [&](ValueRange words) -> Value {
    return NVVM::ShflOp::create(b, i32, integer(b, -1, i32), words.front(),
                                lane, integer(b, warpSize - 1, i32),
                                NVVM::ShflKind::idx, nullptr);
  };
  return forEachLane(b, value, [&](ValueRange scalars) -> Value {
    Type type = scalars.front().getType();
    unsigned bits = type.getIntOrFloatBitWidth();
    if (bits < 32)
      return arith::TruncIOp::create(
          b, type, word({arith::ExtUIOp::create(b, i32, scalars.front())}));
    Value words = b.createOrFold<LLVM::BitcastOp>(withLanes(i32, bits / 32),
                                                  scalars.front());
    return b.createOrFold<LLVM::BitcastOp>(type, forEachLane(b, words, word));
  });
}

Value Device::shared(Builder &b, int64_t bytes) {
  auto function = functionAt(b);
  auto type = LLVM::LLVMArrayType::get(b.getI8Type(), bytes);
  LLVM::GlobalOp &memory = sharedMemory[function];
  if (!memory) {
    auto top = Builder::atBlockBegin(b.getLoc(), block);
    memory = LLVM::GlobalOp::create(
        top, type, /*isConstant=*/false, LLVM::Linkage::Internal,
        (function.getName() + "_shared").str(), nullptr,
        /*alignment=*/16, sharedAddressSpace);
  }
  if (cast<LLVM::LLVMArrayType>(memory.getGlobalType()).getNumElements() <
      type.getNumElements())
    memory.setGlobalType(type);
  return LLVM::AddressOfOp::create(b, memory);
}

Value Device::dynamicShared(Builder &b, int64_t bytes) {
  if (!dynamicMemory) {
    auto top = Builder::atBlockBegin(b.getLoc(), block);
    dynamicMemory = LLVM::GlobalOp::create(
        top, LLVM::LLVMArrayType::get(b.getI8Type(), 0), /*isConstant=*/false,
        LLVM::Linkage::External, "dynamic_shared", nullptr,
        /*alignment=*/1024, sharedAddressSpace);
  }
  int64_t &most = dynamicBytes[functionAt(b)];
  most = std::max(most, bytes);
  return LLVM::AddressOfOp::create(b, dynamicMemory);
}

Value Device::callSymbol(Builder &b, StringRef name, Type result,
                         ValueRange operands) const {
  auto function =
      LLVM::lookupOrCreateFn(b, block->getParentOp(), name,
                             llvm::to_vector(operands.getTypes()), result);
  return LLVM::CallOp::create(b, *function, operands).getResult();
}

Value Device::arch(Builder &b) {
  return callSymbol(b, "thunderc_gpu_arch", b.getI32Type(), {});
}

Value Device::call(Builder &b, StringRef name, ValueRange operands) {
  Type element = getElementTypeOrSelf(operands.front());
  std::string symbol = ("__nv_" + name + (element.isF32() ? "f" : "")).str();
  return forEachLane(b, operands, [&](ValueRange scalars) {
    return callSymbol(b, symbol, element, scalars);
  });
}

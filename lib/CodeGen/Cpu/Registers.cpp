//===- Registers.cpp - Keeping a tile's sums in registers -----------------===//

#include "Cpu/Registers.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace LLVM = mlir::LLVM;

static void fence(Builder &b, ValueRange operands,
                  ArrayRef<std::string> constraints) {
  LLVM::InlineAsmOp::create(b, mlir::TypeRange(), operands, "",
                            llvm::join(constraints, ","),
                            /*has_side_effects=*/true, /*is_align_stack=*/false,
                            LLVM::TailCallKind::None, nullptr, nullptr);
}

void codegen::freeRegisters(Builder &b) {
  SmallVector<std::string> clobbers;
  for (int number = 0; number < 32; ++number)
    clobbers.push_back("~{xmm" + std::to_string(number) + "}");
  fence(b, {}, clobbers);
}

void codegen::finishSums(Builder &b, ValueRange sums, const Machine &machine) {
  // Only whole registers of AVX are named. With others, just the loads wait.
  auto type = dyn_cast<mlir::VectorType>(sums.front().getType());
  if (!type || !type.getElementType().isFloat() || machine.vectorBytes < 32 ||
      type.getNumElements() * type.getElementTypeBitWidth() !=
          int64_t{machine.vectorBytes} * 8)
    sums = {};
  fence(b, sums, SmallVector<std::string>(sums.size(), "v"));
}

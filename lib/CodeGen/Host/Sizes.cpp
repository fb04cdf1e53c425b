//===- Sizes.cpp - Symbols in the program's function ----------------------===//
//
// The runtime binds the arguments' symbols, in an array in the order of the
// table. The program adds those that come from data, and hands each kernel the
// ones that it names.
//
//===----------------------------------------------------------------------===//

#include "Host/Program.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

void ProgramEmitter::passSymbols(LLVM::LLVMFuncOp kernel, Values &values) {
  auto [entry, isNew] = symbolsOfKernel.try_emplace(kernel);
  SmallVector<unsigned> &ids = entry->second;
  llvm::DenseMap<unsigned, Value> parameters;
  if (isNew)
    supplySymbols(b, kernel, [&](unsigned id) {
      Value &parameter = parameters[id];
      if (!parameter) {
        b.setInsertionPointToStart(&kernel.front());
        parameter = addParameter(kernel, std::ssize(values) + std::ssize(ids));
        ids.push_back(id);
      }
      return parameter;
    });
  for (unsigned id : ids)
    values.push_back(number(Expr::symbol(id)));
}

void ProgramEmitter::bind(Value buffer, const Expr &symbol) {
  Value value = buffer
                    ? LLVM::LoadOp::create(b, b.getI64Type(), readable(buffer))
                    : callRuntime("thunderc_rt_draw", b.getI64Type(), call);
  value = arith::MaxSIOp::create(b, value, number(symbol.range().min));
  value = arith::MinSIOp::create(b, value, number(symbol.range().max));
  // A symbol that is not in the table is reported where it is used.
  if (const Atom *atom = symbol.asAtom())
    if (std::optional<size_t> index = sizes.find(atom->id))
      LLVM::StoreOp::create(
          b, value, elementOf(symbolValues, static_cast<int64_t>(*index)));
}

void ProgramEmitter::reserve(Operation &step) {
  if (sizes.symbols.empty() || sizes.symbols.back().atom.id < firstDataSymbol)
    return;
  step.walk([&](Operation *op) {
    for (Value buffer : op->getOperands()) {
      auto type = dyn_cast<kernel::BufferType>(buffer.getType());
      if (!type || buffer.getParentBlock() != step.getBlock() ||
          !dependsOnData(type.getBytes()) || !reserved.insert(buffer).second)
        continue;
      auto alloc = buffer.getDefiningOp<kernel::AllocOp>();
      auto result = dyn_cast<mlir::BlockArgument>(buffer);
      if (!alloc && !result)
        continue;
      int64_t own = alloc ? alloc.getOffset()->front().constantTerm()
                          : result.getArgNumber();
      int64_t block =
          blocks.try_emplace({!alloc, own}, blocks.size()).first->second;
      Value address = addresses[buffer] = callRuntime(
          "thunderc_rt_reserve", pointer,
          {call, number(block), number(std::ssize(sizes.reservations))});
      sizes.reservations.push_back(type.getBytes());
      if (result)
        LLVM::StoreOp::create(b, address, elementOf(slots, own));

      // If there is no memory, the runtime has noted why.
      returnUnless(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, address,
                                        LLVM::ZeroOp::create(b, pointer)),
                   [&] { return number(0, 32); });
    }
  });
}

mlir::LogicalResult ProgramEmitter::finishSizes(LLVM::LLVMFuncOp program) {
  mlir::LogicalResult result = mlir::success();
  llvm::DenseMap<unsigned, Value> loaded;
  supplySymbols(b, program, [&](unsigned id) {
    std::optional<size_t> index = sizes.find(id);
    if (!index) {
      if (succeeded(result))
        result = program.emitError("nothing gives the value of s") << id;
      return number(0);
    }
    // One that comes from data changes from one iteration to the next.
    Value &value = loaded[id];
    if (id < firstDataSymbol)
      b.setInsertionPointAfterValue(symbolValues);
    if (!value || id >= firstDataSymbol)
      value = LLVM::LoadOp::create(
          b, b.getI64Type(),
          elementOf(symbolValues, static_cast<int64_t>(*index)));
    return value;
  });
  sizes.write(program);
  return result;
}

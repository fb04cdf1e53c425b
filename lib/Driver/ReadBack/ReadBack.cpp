//===- ReadBack.cpp - Going on from emitted IR ----------------------------===//

#include "ReadBack/ReadBack.h"

#include "thunderc/Kernel/Ops.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/LineIterator.h"

using namespace thunderc;
using mlir::LogicalResult;
using mlir::ModuleOp;

static constexpr llvm::StringLiteral levelAttribute = "thunderc.level";
static constexpr llvm::StringLiteral targetAttribute = "thunderc.target";

void thunderc::markLevel(ModuleOp module, Level level, llvm::StringRef target) {
  mlir::Builder b(module);
  module->setAttr(levelAttribute,
                  b.getStringAttr(levels()[llvm::to_underlying(level)].name));
  if (level >= Level::Kernels)
    module->setAttr(targetAttribute, b.getStringAttr(target));
}

bool thunderc::isIr(const llvm::SourceMgr &sources) {
  for (llvm::line_iterator line(
           *sources.getMemoryBuffer(sources.getMainFileID()));
       !line.is_at_end(); ++line) {
    StringRef text = line->trim();
    if (!text.empty() && !text.starts_with("//"))
      return text.starts_with("module {") ||
             text.starts_with("module attributes");
  }
  return false;
}

/// Whether an op is one that the passes after `level` expect.
static bool belongsTo(Level level, Operation *op) {
  if (level == Level::Loops)
    return !isa<prims::PrimsDialect, kernel::KernelDialect,
                mlir::func::FuncDialect>(op->getDialect());
  if (isa<mlir::func::FuncOp, mlir::func::ReturnOp>(op))
    return op->getNumRegions() == 0 || op->getRegion(0).hasOneBlock();
  if (level == Level::Kernels)
    return isa<kernel::KernelDialect>(op->getDialect()) ||
           isa<kernel::NestOp>(op->getParentOp());
  if (level == Level::Simplified)
    return isa<prims::PrimsDialect>(op->getDialect()) &&
           !isa<prims::CopyOp, prims::LayoutOp, prims::EmptyStridedOp,
                prims::VarMeanOp, prims::ReadStridesOp, prims::StorageOffsetOp>(
               op);
  return isa<prims::PrimsDialect>(op->getDialect()) &&
         !isa<prims::CommitOp>(op);
}

static bool hasLevelsType(Level level, Value value) {
  auto tensor = dyn_cast<prims::TensorType>(value.getType());
  if (auto buffer = dyn_cast<kernel::BufferType>(value.getType()))
    tensor = level == Level::Kernels ? buffer.getContent() : nullptr;
  return tensor && (level != Level::Strides || tensor.hasStrides());
}

/// The verifiers check each op; this checks that together they make a program.
static LogicalResult checkProgram(ModuleOp module, Level level) {
  StringRef name = levels()[llvm::to_underlying(level)].name;
  auto stray = module.getBody()->walk([&](Operation *op) -> mlir::WalkResult {
    auto suits = [&](Value value) { return hasLevelsType(level, value); };
    auto function = dyn_cast<mlir::func::FuncOp>(op);
    if (!belongsTo(level, op))
      return op->emitOpError("does not belong to the level '") << name << "'";
    if (level != Level::Loops &&
        !llvm::all_of(function ? ValueRange(function.getArguments())
                               : op->getResults(),
                      suits))
      return op->emitOpError("needs the level's types");
    return mlir::success();
  });
  if (stray.wasInterrupted())
    return mlir::failure();

  if (entriesOf(module).empty())
    return module.emitError("the module has no function with a signature");
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (!entryOf(function) ||
        (level >= Level::Simplified &&
         Signature::of(function).slots.size() !=
             function.getNumArguments() + function.getNumResults()))
      return function.emitOpError("needs a signature that lists its slots");
  return mlir::success();
}

/// MLIR's parser recurses at each bracket, with no limit of its own.
static LogicalResult checkNesting(const llvm::SourceMgr &sources,
                                  mlir::MLIRContext &context) {
  constexpr size_t deepest = 1000;
  const llvm::MemoryBuffer &file =
      *sources.getMemoryBuffer(sources.getMainFileID());
  std::string closers;
  for (StringRef rest = file.getBuffer(); !rest.empty();
       rest = rest.substr(1)) {
    if (rest.starts_with("//")) {
      rest = rest.substr(rest.find('\n'));
    } else if (rest.consume_front("\"")) {
      while (!rest.empty() && rest.front() != '"')
        rest = rest.substr(rest.front() == '\\' ? 2 : 1);
    } else if (rest.starts_with("->")) {
      rest = rest.drop_front();
    } else if (size_t kind = StringRef("([{<").find(rest.front());
               kind != StringRef::npos) {
      closers += ")]}>"[kind];
    } else if (closers.ends_with(rest.front())) {
      closers.pop_back();
    }
    if (closers.size() > deepest) {
      auto [line, column] =
          sources.getLineAndColumn(llvm::SMLoc::getFromPointer(rest.data()));
      return mlir::emitError(mlir::FileLineColLoc::get(
                 &context, file.getBufferIdentifier(), line, column))
             << "this IR is nested more than " << deepest << " deep";
    }
  }
  return mlir::success();
}

mlir::OwningOpRef<ModuleOp> thunderc::readBack(llvm::SourceMgr &sources,
                                               mlir::MLIRContext &context,
                                               llvm::StringRef target,
                                               Level wanted, Level &level,
                                               Prepare &prepare) {
  if (failed(checkNesting(sources, context)))
    return nullptr;
  auto module = mlir::parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return nullptr;
  prepare = setAside(*module);
  if (prepare && failed(checkProgram(*prepare, Level::Kernels)))
    return nullptr;
  auto name = module.get()->getAttrOfType<mlir::StringAttr>(levelAttribute);
  const LevelInfo *info = llvm::find_if(levels(), [&](const LevelInfo &each) {
    return each.name == (name ? name.strref() : "prims");
  });
  level = static_cast<Level>(info - levels().begin());
  auto builtFor =
      module.get()->getAttrOfType<mlir::StringAttr>(targetAttribute);
  if (level < Level::Prims || level > Level::Loops || level == Level::Dot)
    module->emitError("unknown level ") << name;
  else if (wanted < level)
    module->emitError("cannot go back from the level '") << info->name << "'";
  else if (builtFor && builtFor != target)
    module->emitError("this was emitted for ")
        << builtFor.strref() << ", not " << target;
  else if (succeeded(checkProgram(*module, level)))
    return module;
  return nullptr;
}

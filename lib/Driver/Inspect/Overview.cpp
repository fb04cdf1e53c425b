//===- Overview.cpp - Names for kernels, buffers and lines ----------------===//

#include "Inspect/Overview.h"
#include "Inspect/Inspect.h"

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Loader/Printable.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace thunderc;
using namespace thunderc::kernel;

static std::string shortened(StringRef text) {
  constexpr size_t longest = 120;
  return printable(text.take_front(longest)) +
         (text.size() > longest ? "..." : "");
}

static void nameSlots(const Tree &tree, std::vector<std::string> &names) {
  if (tree.kind <= Tree::Kind::Number && names[tree.slot].empty())
    names[tree.slot] = shortened(tree.name);
  for (const Tree &item : tree.items)
    nameSlots(item, names);
}

Overview::Overview(Operation *entry, const llvm::SourceMgr &sources)
    : sizes(SizeTable::of(entry)), sources(sources) {
  auto function = cast<mlir::func::FuncOp>(entry);
  kernels = kernelsOf(function);
  Signature signature = Signature::of(function);
  std::vector<std::string> names(signature.slots.size());
  nameSlots(signature.arguments, names);
  nameSlots(signature.results, names);
  for (const Tree &tree : signature.state)
    nameSlots(tree, names);
  for (auto [index, buffer, slot, name] :
       llvm::enumerate(function.getArguments(), signature.slots, names)) {
    bool isResult = index >= signature.numArgumentSlots;
    if (name.empty())
      name = isResult ? "result " +
                            std::to_string(index - signature.numArgumentSlots)
                      : "argument " + std::to_string(index);
    buffers[buffer] = {isResult ? Buffer::Result : Buffer::Argument, name,
                       info(slot.dtype).name.str() + spell(slot.sizes)};
  }
}

const Overview::Buffer &Overview::describe(Value buffer) {
  auto [entry, isNew] = buffers.try_emplace(buffer);
  if (isNew) {
    bool isTemporary = buffer.getDefiningOp<AllocOp>() != nullptr;
    BufferType type = bufferType(buffer);
    entry->second = {isTemporary ? Buffer::Temporary : Buffer::Constant,
                     isTemporary ? "temporary " + std::to_string(temporaries++)
                                 : "constant " + std::to_string(constants++),
                     info(type.getDtype()).name.str() +
                         spell(type.getLength())};
  }
  return entry->second;
}

std::string Overview::nameOf(Operation *kernel) {
  return (kindOf(kernel) + "_" + describeWork(kernel)).str();
}

SourceLine Overview::lineOf(Operation *op) const {
  return SourceLine::of(op->getLoc(), sources);
}

SmallVector<SourceLine, 0> Overview::linesOf(Operation *kernel) const {
  std::map<std::pair<StringRef, unsigned>, SourceLine> lines;
  // Equal constants are shared, and keep the line of any one of their users.
  kernel->walk([&](Operation *op) {
    if (SourceLine source = lineOf(op);
        source.line != 0 && !isa<prims::FullOp>(op))
      lines.try_emplace({source.file, source.line}, source);
  });
  return llvm::to_vector<0>(llvm::make_second_range(lines));
}

std::string Overview::placeOf(Operation *kernel) const {
  auto nameOfFile = [](const SourceLine &source) {
    return printable(llvm::sys::path::filename(source.file));
  };
  SmallVector<SourceLine, 0> lines = linesOf(kernel);
  std::string place = lines.empty() ? nameOfFile(lineOf(kernel)) : "";
  for (size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    const SourceLine &start = lines[first];
    while (last + 1 < lines.size() && lines[last + 1].file == start.file &&
           lines[last + 1].line == lines[last].line + 1)
      ++last;
    place += first && lines[first - 1].file == start.file
                 ? ","
                 : (first ? " " : "") + nameOfFile(start) + ":";
    place += std::to_string(start.line);
    if (last != first)
      place += "-" + std::to_string(lines[last].line);
  }
  return place;
}

std::string Overview::textOf(const SourceLine &source) {
  return source.line ? shortened(source.text.trim()) : "";
}

std::string Overview::spell(ArrayRef<Expr> exprs) const {
  return printable("[" +
                   llvm::join(llvm::map_range(exprs,
                                              [&](const Expr &size) {
                                                return sizes.spell(size);
                                              }),
                              ", ") +
                   "]");
}

/// The op that does most of its arithmetic.
static Operation *mainOpOf(Operation *kernel) {
  auto flops = cast<kernel::KernelStep>(kernel).countFlops();
  auto weigh = [](const std::pair<Operation *, Expr> &entry) {
    return static_cast<double>(entry.second.hint()) *
           static_cast<double>(costOf(entry.first));
  };
  const auto *most = llvm::max_element(
      flops, [&](const auto &a, const auto &b) { return weigh(a) < weigh(b); });
  return flops.empty() ? kernel : most->first;
}

static void markEntry(Operation *entry, const llvm::SourceMgr &sources) {
  Overview overview(entry, sources);
  mlir::Builder b(entry);
  // The function for aliased arguments has the later numbers.
  llvm::SetVector<Operation *> kernels(llvm::from_range, overview.kernels);
  if (Operation *aliased = aliasedVariantOf(entry))
    kernels.insert_range(kernelsOf(aliased));
  for (auto [number, kernel] : llvm::enumerate(kernels))
    kernel->setAttr(
        profileAttribute,
        b.getArrayAttr({b.getI64IntegerAttr(static_cast<int64_t>(number)),
                        b.getStringAttr(Overview::nameOf(kernel)),
                        b.getStringAttr(overview.placeOf(kernel)),
                        b.getStringAttr(Overview::textOf(
                            overview.lineOf(mainOpOf(kernel))))}));
}

void thunderc::markForProfile(mlir::ModuleOp module,
                              const llvm::SourceMgr &sources) {
  for (Operation *entry : entriesOf(module))
    markEntry(entry, sources);
}

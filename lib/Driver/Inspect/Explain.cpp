//===- Explain.cpp - Each kernel, in words --------------------------------===//

#include "Entries/NamedEntries.h"
#include "Inspect/Inspect.h"
#include "Inspect/Overview.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Structure.h"
#include "thunderc/Loader/Printable.h"
#include "thunderc/Prims/Entry.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

#include <set>

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::formatv;

namespace {
class Explainer {
public:
  Explainer(Operation *entry, const llvm::SourceMgr &sources, bool isFused)
      : overview(entry, sources), isFused(isFused),
        workspace(CodeInfo::of(entry).workspaceBytes) {}

  std::string run();

private:
  void field(StringRef label, const llvm::Twine &value) {
    text += formatv("  {0,-10}{1}\n", label, value);
  }
  std::string amount(const Expr &count) const {
    return printable(overview.sizes.spell(count));
  }
  std::string scheduleOf(Operation *kernel) const;
  void listBuffers(StringRef label, ArrayRef<Value> buffers);
  void listNeighbours(size_t number, const Effects &effects);
  void describe(size_t number);

  Overview overview;
  bool isFused;
  Expr workspace, bytes, flops;
  llvm::DenseMap<Value, size_t> lastWriter;
  std::string text;
};
} // namespace

std::string Explainer::scheduleOf(Operation *kernel) const {
  std::string fields;
  if (mlir::Attribute schedule = kernel->getAttr("schedule"))
    fields =
        (", " +
         StringRef(llvm::to_string(schedule)).split('<').second.drop_back())
            .str();
  return formatv("{0}{1}, over {2}", kindOf(kernel), fields,
                 overview.spell(sizesOfWork(kernel)));
}

void Explainer::listBuffers(StringRef label, ArrayRef<Value> buffers) {
  auto spell = [&](Value buffer) {
    const Overview::Buffer &described = overview.describe(buffer);
    return described.name + ": " + described.type;
  };
  if (!buffers.empty())
    field(label, llvm::join(llvm::map_to_vector(buffers, spell), ", "));
}

/// The kernels whose results it reads, and the one before it.
void Explainer::listNeighbours(size_t number, const Effects &effects) {
  std::set<size_t> neighbours;
  for (Value buffer : effects.reads)
    if (auto writer = lastWriter.find(buffer); writer != lastWriter.end())
      neighbours.insert(writer->second);
  if (number != 0)
    neighbours.insert(number - 1);
  for (size_t other : neighbours)
    text += formatv(
        "  not fused with kernel {0}: {1}\n", other,
        isFused ? whyNotFused(overview.kernels[other], overview.kernels[number])
                : "-O0 does not fuse");
}

void Explainer::describe(size_t number) {
  Operation *kernel = overview.kernels[number];
  text += formatv("kernel {0}: {1}\n", number, Overview::nameOf(kernel));
  field("source", overview.placeOf(kernel));
  for (const SourceLine &source : overview.linesOf(kernel))
    text += formatv("  {0,7} | {1}\n", source.line, Overview::textOf(source));
  for (Operation *outer = kernel->getParentOp();
       isa<KernelDialect>(outer->getDialect()); outer = outer->getParentOp())
    field("inside", formatv("the {0} at line {1}",
                            isa<LaunchOp>(outer)   ? "launch"
                            : isa<RepeatOp>(outer) ? "loop"
                                                   : "branch",
                            overview.lineOf(outer).line));
  field("schedule", scheduleOf(kernel));

  Effects effects(kernel);
  listBuffers("reads", effects.reads.getArrayRef());
  listBuffers("writes", effects.writes.getArrayRef());
  Expr read = bytesRead(kernel), written = bytesWritten(kernel),
       own = flopsOf(kernel);
  field("bytes", amount(read) + " read, " + amount(written) + " written");
  field("FLOPs", amount(own));
  bytes += read + written;
  flops += own;
  listNeighbours(number, effects);
  for (Value buffer : effects.writes)
    lastWriter[buffer] = number;
  text += '\n';
}

std::string Explainer::run() {
  size_t count = overview.kernels.size();
  for (size_t number = 0; number < count; ++number)
    describe(number);
  text += formatv("total: {0} kernel{1}, {2} bytes, {3} FLOPs, a workspace of "
                  "{4} bytes\n",
                  count, count == 1 ? "" : "s", amount(bytes), amount(flops),
                  amount(workspace));
  return std::move(text);
}

std::string thunderc::explain(mlir::ModuleOp module,
                              const llvm::SourceMgr &sources, bool isFused) {
  SmallVector<mlir::func::FuncOp> entries = namedEntriesOf(module);
  std::string text;
  for (Operation *entry : entries) {
    if (entries.size() > 1)
      text += formatv("{0}entry {1}\n\n", text.empty() ? "" : "\n",
                      printable(Signature::of(entry).name));
    text += Explainer(entry, sources, isFused).run();
  }
  return text;
}

//===- Entries.cpp - One module from the inputs ---------------------------===//

#include "Entries/Entries.h"
#include "Diagnostics/DiagnosticHandler.h"
#include "Weights/Bind.h"

#include "thunderc/Import/SourceLine.h"
#include "thunderc/Prims/Entry.h"

using namespace thunderc;
using mlir::Operation;

namespace {
struct Input {
  /// Empty to keep the one that the importer gives.
  std::string name;
  llvm::MemoryBufferRef buffer;
  ImportOptions options;
};
} // namespace

static llvm::MemoryBufferRef bufferOf(const llvm::SourceMgr &sources,
                                      size_t index) {
  return *sources.getMemoryBuffer(index + 1);
}

bool thunderc::ownsState(const llvm::SourceMgr &sources,
                         const Options &options) {
  return !options.entries.empty() ||
         isArchive(bufferOf(sources, 0).getBuffer());
}

static std::vector<Input> listInputs(const llvm::SourceMgr &sources,
                                     const Options &options) {
  std::vector<Input> inputs;
  for (auto [index, name] : llvm::enumerate(options.entries))
    inputs.push_back({name, bufferOf(sources, index), options.import});
  if (!inputs.empty())
    return inputs;
  Input whole{"", bufferOf(sources, 0), options.import};
  // The importer reports what is wrong with an archive.
  if (ownsState(sources, options) && options.import.program == 0 &&
      options.import.programName.empty())
    for (const std::string &name :
         expectedToStdOptional(listPrograms(whole.buffer.getBuffer()))
             .value_or(std::vector<std::string>()))
      inputs.emplace_back(whole).options.programName = name;
  if (inputs.size() <= 1)
    return {whole};
  for (Input &input : inputs)
    input.name = input.options.programName;
  return inputs;
}

std::vector<std::string> thunderc::entryNamesOf(const llvm::SourceMgr &sources,
                                                const Options &options) {
  std::vector<std::string> names;
  for (const Input &input : listInputs(sources, options))
    names.push_back(input.name);
  return names;
}

/// Of the options that start with an entry's name and a colon, keeps this
/// entry's.
static void selectOptions(Input &input, ArrayRef<Input> all) {
  auto isForOther = [&](std::string &text) {
    StringRef rest = text;
    if (rest.consume_front(input.name + ":")) {
      text = rest.str();
      return false;
    }
    return llvm::any_of(all, [&](const Input &other) {
      return rest.starts_with(other.name + ":");
    });
  };
  ImportOptions given = input.options;
  input.options.layouts.clear();
  input.options.dimensions.clear();
  for (std::string &layout : given.layouts)
    if (!isForOther(layout))
      input.options.layouts.push_back(layout);
  for (ImportOptions::Dimension &dimension : given.dimensions)
    if (!isForOther(dimension.name))
      input.options.dimensions.push_back(dimension);
}

/// Later diagnostics can look lines up only in the main buffer.
static void embedSourceLines(Operation *function,
                             const llvm::SourceMgr &sources) {
  auto embed = [&](mlir::Location location) {
    return SourceLine::of(location, sources).encode(location.getContext());
  };
  function->walk([&](Operation *op) { op->setLoc(embed(op->getLoc())); });
  function->walk([&](mlir::Block *block) {
    for (mlir::BlockArgument argument : block->getArguments())
      argument.setLoc(embed(argument.getLoc()));
  });
}

mlir::OwningOpRef<mlir::ModuleOp>
thunderc::importEntries(llvm::SourceMgr &sources, mlir::MLIRContext &context,
                        const Options &options,
                        std::vector<std::vector<WeightFile>> &files,
                        ImportEntry import) {
  std::vector<Input> inputs = listInputs(sources, options);
  bool isAlone = inputs.size() == 1;
  mlir::OwningOpRef<mlir::ModuleOp> all;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (!input.name.empty())
      selectOptions(input, inputs);
    // The importer reads the main buffer, and may replace it.
    llvm::SourceMgr other;
    other.AddNewSourceBuffer(
        llvm::MemoryBuffer::getMemBuffer(input.buffer,
                                         /*RequiresNullTerminator=*/false),
        {});
    llvm::SourceMgr &own = isAlone ? sources : other;
    DiagnosticHandler diagnostics(own, context, options.diagnose);
    mlir::OwningOpRef<mlir::ModuleOp> module =
        import(index, own, input.options);
    if (!module)
      return nullptr;
    if (llvm::Error error = weightFilesOf(own, options.weights, input.options)
                                .moveInto(files.emplace_back())) {
      options.diagnose({.message = toString(std::move(error))});
      return nullptr;
    }

    Operation *entry = entriesOf(*module).front();
    if (!input.name.empty()) {
      Signature signature = Signature::of(entry);
      signature.name = input.name;
      signature.write(entry);
    }
    if (!isAlone)
      embedSourceLines(entry, own);
    if (!all) {
      all = std::move(module);
      continue;
    }
    mlir::SymbolTable::setSymbolName(entry, mainFunctionName.str() +
                                                std::to_string(index));
    entry->moveBefore(all->getBody(), all->end());
  }
  return all;
}

//===- Import.cpp - From a trace to the prims dialect ---------------------===//

#include "thunderc/Import/Import.h"

#include "Archive/ArchiveReader.h"
#include "Interpreter/Annotations.h"
#include "Interpreter/Branches.h"
#include "Interpreter/Interpreter.h"
#include "Interpreter/Places.h"
#include "Paste/Paste.h"
#include "Record/Record.h"
#include "Syntax/Json.h"
#include "Table/Callee.h"
#include "Values/Sizes/Scope.h"
#include "thunderc/Import/Archive.h"
#include "thunderc/Import/SourceLine.h"

namespace thunderc {
using namespace importer;

/// Binary files that people take for a program, and what to do about each.
static StringRef whyForeign(StringRef bytes) {
  // A protocol buffer that starts with a small `ir_version`, and then has
  // another field of a ModelProto.
  if (bytes.size() > 2 && bytes[0] == '\x08' && uint8_t(bytes[1]) < 0x20 &&
      StringRef("\x12\x1a\x22\x28\x32\x3a\x42").contains(bytes[2]))
    return "this is an ONNX file, which thunderc does not read; export the "
           "model with torch.export.export, and write it with "
           "torch.export.save";
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
    return "this is a pickle, which is never unpickled; export the model with "
           "torch.export.export, and write it with torch.export.save";
  return "";
}

bool mayBeText(StringRef bytes) {
  return !isArchive(bytes) && whyForeign(bytes).empty();
}

static const llvm::MemoryBuffer &mainBuffer(const llvm::SourceMgr &sources) {
  return *sources.getMemoryBuffer(sources.getMainFileID());
}

namespace {
/// Reads Thunder's text, FX's text or JSON, wherever that is in the file.
class TextReader final : public syntax::Reader {
public:
  TextReader(llvm::SourceMgr &sources, mlir::MLIRContext &context,
             const ImportOptions &options)
      : sources(sources), options(options),
        file(mlir::StringAttr::get(&context,
                                   mainBuffer(sources).getBufferIdentifier())) {
  }

  syntax::Program read() override {
    StringRef advice = whyForeign(mainBuffer(sources).getBuffer());
    isForeign = !advice.empty();
    require(!isForeign, "{0}", advice);
    require(options.programName.empty(),
            "--program {0}: only the programs of an archive have names; give "
            "its number",
            options.programName);
    decodeInPlace();
    paste::Chosen chosen = paste::readProgram(sources, options.program);
    syntax::Program &program = chosen.program;
    // A JSON trace already has these guards.
    if (!chosen.isJson) {
      guardBranches(program.computation);
      if (program.prologue)
        guardBranches(*program.prologue);
    }
    return std::move(program);
  }

  mlir::Location locate(llvm::SMLoc loc) const override {
    if (isForeign)
      return SourceLine{.file = file}.encode(file.getContext());
    if (!loc.isValid())
      return mlir::FileLineColLoc::get(file, 1, 1);
    // `getLineAndColumn` searches back through the line, which may be all of
    // JSON.
    const auto &buffer = sources.getBufferInfo(sources.getMainFileID());
    unsigned line = buffer.getLineNumber(loc.getPointer());
    return mlir::FileLineColLoc::get(
        file, line,
        loc.getPointer() - buffer.getPointerForLineNumber(line) + 1);
  }

  void amend(syntax::Program &program, const Refusal &refusal) override {
    if (!fixNumbersOfCall(program.computation, refusal.loc))
      throw Refusal(refusal);
  }

private:
  /// Diagnostics then quote the line as the user sees it.
  void decodeInPlace() {
    std::string text = paste::decode(mainBuffer(sources).getBuffer());
    if (text == mainBuffer(sources).getBuffer())
      return;
    sources = llvm::SourceMgr();
    sources.AddNewSourceBuffer(
        llvm::MemoryBuffer::getMemBufferCopy(text, file.strref()), {});
  }

  llvm::SourceMgr &sources;
  const ImportOptions &options;
  mlir::StringAttr file;
  bool isForeign = false;
};

/// A trace that has been read and run. `module` is null if it was refused.
struct Imported {
  Imported(llvm::SourceMgr &sources, mlir::MLIRContext &context,
           const ImportOptions &options);

  Record record() const { return {program, journal, *module, locate}; }

  std::unique_ptr<syntax::Reader> reader;
  Locator locate = [this](llvm::SMLoc loc) { return reader->locate(loc); };
  syntax::Program program;
  Journal journal;
  mlir::OwningOpRef<mlir::ModuleOp> module;

private:
  void build(const ImportOptions &options);
};
} // namespace

void Imported::build(const ImportOptions &options) {
  while (!module)
    try {
      module = SizeScope::run(options, program.computation, [&] {
        journal = Journal();
        return buildModule(program, locate, journal);
      });
    } catch (const Conflict &) {
      throw;
    } catch (const Refusal &refusal) {
      reader->amend(program, refusal);
    }
}

Imported::Imported(llvm::SourceMgr &sources, mlir::MLIRContext &context,
                   const ImportOptions &options) {
  llvm::MemoryBufferRef file = mainBuffer(sources);
  reader = isArchive(file.getBuffer())
               ? makeArchiveReader(file, context, options)
               : std::make_unique<TextReader>(sources, context, options);
  std::vector<Refusal> refusals;
  try {
    program = reader->read();
    syntax::Graph &graph = program.computation;
    correctAnnotations(graph);
    for (StringRef layout : options.layouts)
      stateLayout(graph, layout);
    refusals = findUnsupported(graph, options);
    if (refusals.empty())
      build(options);
  } catch (const Conflict &conflict) {
    mlir::emitError(locate(conflict.loc), conflict.message)
            .attachNote(locate(conflict.other.loc))
        << conflict.other.message;
  } catch (const Refusal &refusal) {
    refusals.push_back(refusal);
  }
  for (const Refusal &refusal : refusals)
    mlir::emitError(locate(refusal.loc), refusal.message);
}

mlir::OwningOpRef<mlir::ModuleOp> importTrace(llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context,
                                              const ImportOptions &options,
                                              std::string *record) {
  Imported imported(sources, context, options);
  if (imported.module && record)
    *record = imported.record().text();
  return std::move(imported.module);
}

mlir::OwningOpRef<mlir::ModuleOp>
verifyTrace(llvm::SourceMgr &sources, mlir::MLIRContext &context,
            const ImportOptions &options, StringRef record, StringRef library) {
  Imported imported(sources, context, options);
  if (!imported.module || failed(imported.record().compare(record, library)))
    return nullptr;
  return std::move(imported.module);
}

/// Replaces calls by their decompositions wherever those are what is run.
static void flatten(std::vector<syntax::Statement> &statements,
                    std::vector<syntax::Statement> &flat) {
  for (syntax::Statement &statement : statements) {
    std::vector<syntax::Statement> children;
    flatten(statement.decomposition, children);
    if (!children.empty() &&
        !Callee(statement.value.name).overridesDecomposition()) {
      llvm::move(children, std::back_inserter(flat));
      continue;
    }
    statement.decomposition = std::move(children);
    flat.push_back(std::move(statement));
  }
}

mlir::LogicalResult printJsonTrace(llvm::SourceMgr &sources,
                                   mlir::MLIRContext &context,
                                   llvm::raw_ostream &os,
                                   const ImportOptions &options) {
  Imported imported(sources, context, options);
  if (!imported.module)
    return mlir::failure();
  syntax::Graph &graph = imported.program.computation;
  std::vector<syntax::Statement> nested = std::exchange(graph.body, {});
  flatten(nested, graph.body);
  syntax::printJson(imported.program, os);
  return mlir::success();
}

void printOperations(llvm::raw_ostream &os) {
  const Table &table = Table::get();
  os << "| Operation | Overloads |\n| --- | --- |\n";
  for (StringRef name : table.names()) {
    os << "| `" << name << "` | ";
    llvm::interleaveComma(
        table.overloads(name), os,
        [&](Table::Overload overload) { os << overload.name; });
    os << " |\n";
  }
}

} // namespace thunderc

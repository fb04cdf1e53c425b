//===- Verify.cpp - Whether a library was built from a trace --------------===//

#include "ReadBack/Verify.h"
#include "Entries/Entries.h"
#include "ReadBack/ReadBack.h"
#include "ReadBack/WeightsRecord.h"
#include "thunderc/Loader/Printable.h"
#include "thunderc/Target/RecordSection.h"

#include "llvm/ADT/StringExtras.h"

using namespace thunderc;

/// None of the importer's lines starts with this. The name follows in hex,
/// since it may be any text.
static constexpr llvm::StringLiteral headingStart = "entry ";

std::string thunderc::recordHeading(StringRef name) {
  return name.empty() ? "" : headingStart.str() + llvm::toHex(name) + "\n";
}

namespace {
struct Record {
  explicit Record(StringRef text);

  /// These two are by entry.
  std::vector<std::string> names, programs;
  StringRef weights;
};
} // namespace

Record::Record(StringRef text) {
  for (StringRef line; text.contains('\n');) {
    std::tie(line, text) = text.split('\n');
    std::string name;
    bool isHeading =
        line.consume_front(headingStart) && llvm::tryGetFromHex(line, name);
    if (isHeading || names.empty()) {
      names.push_back(name);
      programs.emplace_back();
    }
    if (!isHeading)
      programs.back().append(line).push_back('\n');
  }
  weights = text;
}

static std::string describe(ArrayRef<std::string> names) {
  if (names.empty() || names.front().empty())
    return "one program with no name";
  return (names.size() == 1 ? "the entry '" : "the entries '") +
         printable(llvm::join(names, "', '")) + "'";
}

bool thunderc::verify(llvm::SourceMgr &sources, StringRef library,
                      const Options &options) {
  auto fail = [&](const llvm::Twine &message) {
    options.diagnose({.message = message.str()});
    return false;
  };
  llvm::Expected<std::string> text =
      isIr(sources) ? llvm::createStringError("that takes a trace, not MLIR")
                    : readRecordSection(library);
  if (!text)
    return fail("cannot verify '" + library +
                "': " + toString(text.takeError()));
  Record record(*text);
  if (std::vector<std::string> names = entryNamesOf(sources, options);
      names != record.names)
    return fail(library + " was built from " + describe(record.names) +
                ", not from " + describe(names));

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::vector<std::vector<WeightFile>> files;
  mlir::OwningOpRef<mlir::ModuleOp> module = importEntries(
      sources, context, options, files,
      [&](size_t entry, llvm::SourceMgr &input, const ImportOptions &own) {
        return verifyTrace(input, context, own, record.programs[entry],
                           library);
      });
  if (!module)
    return false;

  auto skipValues = [&](const llvm::Twine &reason) {
    options.diagnose(
        {Diagnostic::Warning,
         ("the values of weights and constants were not compared: " + reason)
             .str()});
    return true;
  };
  // An archive's own tensors need not have been used.
  if (record.weights.empty())
    return options.weights.empty() ||
           skipValues(library + " has no record of any");
  if (llvm::all_of(files, [](const auto &own) { return own.empty(); }))
    return skipValues("that takes --weights");
  if (llvm::Error error =
          verifyWeights(record.weights, *module, files, library))
    return fail(toString(std::move(error)));
  return true;
}

//===- Origins.cpp - Where in the model a node came from ------------------===//

#include "Archive/Origins.h"

#include "thunderc/Import/SourceLine.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::archive {
using llvm::StringRef;

/// PyTorch's own files and generated code tell a user little.
static bool isUsers(StringRef file) {
  return !file.contains("-packages/torch/") && !file.starts_with("torch/") &&
         !file.starts_with("<eval_with_key>");
}

/// The innermost frame of the user's, or else the innermost that has its text.
static std::optional<SourceLine> frameOf(StringRef stackTrace) {
  std::optional<SourceLine> best;
  for (StringRef rest = stackTrace, line; !rest.empty();) {
    std::tie(line, rest) = rest.split('\n');
    auto [file, after] = line.ltrim().rsplit("\", line ");
    SourceLine frame;
    if (!file.consume_front("File \"") || after.consumeInteger(10, frame.line))
      continue;
    frame.file = file;
    frame.column = 1;
    if (StringRef text = rest.split('\n').first.trim();
        !text.starts_with("File \""))
      frame.text = text;
    if (isUsers(file) ||
        (!frame.text.empty() && !(best && isUsers(best->file))))
      best = frame;
  }
  return best;
}

Origins::Origins(mlir::MLIRContext &context, StringRef archive)
    : context(context), archive(archive), wholeLoc(add("", "")) {}

llvm::SMLoc Origins::add(StringRef node, StringRef stackTrace) {
  SourceLine source = frameOf(stackTrace).value_or(SourceLine{.file = archive});
  source.node = node;
  mlir::Location location = source.encode(&context);
  const auto *record = static_cast<const char *>(location.getAsOpaquePointer());
  locations.try_emplace(record, location);
  return llvm::SMLoc::getFromPointer(record);
}

mlir::Location Origins::locate(llvm::SMLoc loc) const {
  return locations.lookup_or(loc.getPointer(),
                             locations.at(wholeLoc.getPointer()));
}

} // namespace thunderc::importer::archive

//===- SourceLine.cpp - The line that an op came from ---------------------===//

#include "thunderc/Import/SourceLine.h"

using namespace thunderc;
using llvm::StringRef;
using mlir::NameLoc;
using mlir::StringAttr;

mlir::Location SourceLine::encode(mlir::MLIRContext *context) const {
  auto place = mlir::FileLineColLoc::get(context, file, line, column);
  return NameLoc::get(StringAttr::get(context, node.value_or("")),
                      NameLoc::get(StringAttr::get(context, text), place));
}

SourceLine SourceLine::of(mlir::Location location,
                          const llvm::SourceMgr &sources) {
  if (auto node = location->findInstanceOf<NameLoc>())
    if (auto text = llvm::dyn_cast<NameLoc>(node.getChildLoc()))
      if (auto place = llvm::dyn_cast<mlir::FileLineColLoc>(text.getChildLoc()))
        return {place.getFilename(), place.getLine(), place.getColumn(),
                text.getName(), node.getName()};

  const auto &main = sources.getBufferInfo(sources.getMainFileID());
  SourceLine source{.file = main.Buffer->getBufferIdentifier()};
  if (auto place = location->findInstanceOf<mlir::FileLineColLoc>()) {
    source.line = place.getLine();
    source.column = place.getColumn();
  }
  if (const char *start = main.getPointerForLineNumber(source.line))
    source.text =
        StringRef(start, main.Buffer->getBufferEnd() - start)
            .take_until([](char c) { return c == '\n' || c == '\r'; });
  return source;
}

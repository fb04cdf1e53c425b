//===- Diagnostic.cpp - An error as text and as JSON ----------------------===//

#include "thunderc/Driver/Diagnostic.h"
#include "thunderc/Loader/Printable.h"

#include "llvm/Support/SourceMgr.h"

using namespace thunderc;
using llvm::SourceMgr;
namespace json = llvm::json;

static constexpr std::pair<llvm::StringLiteral, SourceMgr::DiagKind>
    severities[] = {{"note", SourceMgr::DK_Note},
                    {"warning", SourceMgr::DK_Warning},
                    {"error", SourceMgr::DK_Error},
                    {"remark", SourceMgr::DK_Remark}};

namespace {
/// SMDiagnostic asks its stream whether to use colours.
class Colored final : public llvm::raw_string_ostream {
public:
  Colored(std::string &text, bool inColor) : raw_string_ostream(text) {
    enable_colors(inColor);
  }
  bool has_colors() const override { return colors_enabled(); }
};
} // namespace

void Diagnostic::print(llvm::raw_ostream &os, bool inColor) const {
  std::string text;
  Colored stream(text, inColor);
  bool namesTool = file.empty() && severity != Note;
  SourceMgr none;
  llvm::SMDiagnostic(none, {}, namesTool ? "thunderc" : printable(file),
                     line ? static_cast<int>(line) : -1,
                     static_cast<int>(column) - 1, severities[severity].second,
                     printable(message), printable(source), {})
      .print(nullptr, stream, inColor);
  for (const Diagnostic &note : notes)
    note.print(stream, inColor);
  // One write, so that the lines of parallel compilers do not mix.
  os << text;
}

json::Value thunderc::jsonString(llvm::StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

std::optional<json::Object> thunderc::parseJsonObject(llvm::StringRef text) {
  constexpr int deepest = 100;
  bool isQuoted = false;
  for (int64_t at = 0, depth = 0; at < std::ssize(text); ++at) {
    char c = text[at];
    at += c == '\\';
    isQuoted ^= c == '"';
    depth += isQuoted ? 0 : (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > deepest)
      return std::nullopt;
  }
  std::optional<json::Value> value = expectedToOptional(json::parse(text));
  if (!value || !value->getAsObject())
    return std::nullopt;
  return std::move(*value->getAsObject());
}

json::Value thunderc::toJSON(const Diagnostic &diagnostic) {
  json::Object object{{"severity", severities[diagnostic.severity].first},
                      {"message", jsonString(diagnostic.message)},
                      {"notes", diagnostic.notes}};
  if (!diagnostic.file.empty())
    object["file"] = jsonString(diagnostic.file);
  if (diagnostic.line) {
    object["line"] = diagnostic.line;
    object["column"] = diagnostic.column;
    object["source"] = jsonString(diagnostic.source);
  }
  return object;
}

bool thunderc::fromJSON(const json::Value &value, Diagnostic &diagnostic,
                        json::Path path) {
  json::ObjectMapper fields(value, path);
  std::string name;
  if (!fields || !fields.map("severity", name))
    return false;
  const auto *severity =
      llvm::find_if(severities, [&](auto row) { return row.first == name; });
  diagnostic.severity =
      static_cast<Diagnostic::Severity>(severity - severities);
  return severity != std::end(severities) &&
         fields.map("message", diagnostic.message) &&
         fields.map("notes", diagnostic.notes) &&
         fields.mapOptional("file", diagnostic.file) &&
         fields.mapOptional("line", diagnostic.line) &&
         fields.mapOptional("column", diagnostic.column) &&
         fields.mapOptional("source", diagnostic.source);
}

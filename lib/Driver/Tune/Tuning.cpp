//===- Tuning.cpp - The file that --tune writes ---------------------------===//

#include "thunderc/Driver/Tuning.h"
#include "thunderc/Driver/Diagnostic.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace thunderc;
namespace json = llvm::json;

static constexpr llvm::StringLiteral formatName = "thunderc tuning";
static constexpr int64_t formatVersion = 1;

llvm::Expected<Tuning> Tuning::read(llvm::StringRef path) {
  auto fail = [&](const llvm::Twine &reason) {
    return llvm::createStringError("cannot read '" + path + "': " + reason);
  };
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return fail(file.getError().message());
  llvm::StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  std::optional<json::Object> object = parseJsonObject(text);
  if (!object || object->getString("format") != formatName)
    return fail("it is not the JSON that --tune writes");
  if (object->getInteger("version") != formatVersion)
    return fail("its version is not " + llvm::Twine(formatVersion) +
                "; tune again, or use a newer thunderc");
  Tuning tuning;
  json::Path::Root root("the file");
  json::Value value = std::move(*object);
  json::ObjectMapper fields(value, root);
  if (!fields.map("cpu", tuning.cpu) ||
      !fields.map("schedules", tuning.schedules))
    return fail(toString(root.getError()));
  return tuning;
}

std::string Tuning::print() const {
  json::Object all;
  for (const auto &[fingerprint, schedule] : schedules)
    all[fingerprint] = schedule;
  json::Value file = json::Object{{"format", formatName},
                                  {"version", formatVersion},
                                  {"cpu", cpu},
                                  {"schedules", std::move(all)}};
  return llvm::formatv("{0:2}\n", file);
}

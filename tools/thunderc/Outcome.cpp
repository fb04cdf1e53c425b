//===- Outcome.cpp - Outcomes as JSON -------------------------------------===//

#include "Outcome.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using namespace thunderc::tool;
namespace json = llvm::json;

static constexpr int reportVersion = 1;
/// In the order of Outcome::Status.
static constexpr llvm::StringLiteral statuses[] = {"compiled", "up-to-date",
                                                   "failed", "crashed"};

json::Value tool::toJSON(const Outcome &outcome) {
  return json::Object{{"status", statuses[outcome.status]},
                      {"diagnostics", outcome.diagnostics},
                      {"seconds", outcome.seconds}};
}

bool tool::fromJSON(const json::Value &value, Outcome &outcome,
                    json::Path path) {
  json::ObjectMapper fields(value, path);
  std::string name;
  if (!fields || !fields.map("status", name))
    return false;
  const auto *status = llvm::find(statuses, name);
  outcome.status = static_cast<Outcome::Status>(status - statuses);
  return status != std::end(statuses) &&
         fields.map("diagnostics", outcome.diagnostics) &&
         fields.map("seconds", outcome.seconds);
}

json::Value tool::makeReport(llvm::ArrayRef<Task> tasks,
                             llvm::ArrayRef<Outcome> outcomes, double seconds) {
  json::Array inputs;
  for (auto [task, outcome] : llvm::zip_equal(tasks, outcomes)) {
    inputs.push_back(toJSON(outcome));
    json::Object &entry = *inputs.back().getAsObject();
    entry["input"] = jsonString(task.input);
    entry["output"] = jsonString(task.output);
  }
  json::Object counts;
  for (auto [status, name] : llvm::enumerate(statuses))
    counts[name] = llvm::count_if(
        outcomes, [&](const Outcome &each) { return each.status == status; });
  return json::Object{{"version", reportVersion},
                      {"compiler", THUNDERC_VERSION},
                      {"seconds", seconds},
                      {"counts", std::move(counts)},
                      {"inputs", std::move(inputs)}};
}

std::string tool::formatJson(const json::Value &value, unsigned indent) {
  std::string utf8, ascii;
  llvm::raw_string_ostream os(utf8);
  json::OStream(os, indent).value(value);
  llvm::SmallVector<llvm::UTF16> units;
  llvm::convertUTF8ToUTF16String(utf8, units);
  for (llvm::UTF16 unit : units)
    if (unit < 0x7f)
      ascii += static_cast<char>(unit);
    else
      ascii += llvm::formatv("\\u{0:x-4}", unit);
  return ascii + '\n';
}

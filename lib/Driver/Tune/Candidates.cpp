//===- Candidates.cpp - Choosing among a nest's schedules -----------------===//

#include "Tune/Candidates.h"

#include "thunderc/Kernel/Tuning.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;

void thunderc::attachTuning(mlir::ModuleOp module, const Tuning &tuning) {
  mlir::Builder b(module);
  llvm::SmallVector<mlir::NamedAttribute> entries;
  for (const auto &[fingerprint, schedule] : tuning.schedules)
    if (!fingerprint.empty())
      entries.emplace_back(fingerprint, b.getStringAttr(schedule));
  module->setAttr(kernel::tuningAttrName, b.getDictionaryAttr(entries));
}

std::vector<Candidates> thunderc::takeCandidates(mlir::ModuleOp module) {
  std::vector<Candidates> nests;
  module->removeAttr(kernel::tuningAttrName);
  module.walk([&](mlir::Operation *op) {
    auto texts = llvm::dyn_cast_if_present<mlir::ArrayAttr>(
        op->removeDiscardableAttr(kernel::candidatesAttrName));
    if (!texts)
      return;
    auto all = texts.getAsValueRange<mlir::StringAttr>();
    nests.push_back(
        {op, (*all.begin()).str(), {std::next(all.begin()), all.end()}});
  });
  return nests;
}

void thunderc::warnOfUnused(const Tuning &tuning,
                            llvm::ArrayRef<Candidates> nests,
                            const Diagnose &diagnose) {
  std::map<std::string, std::string> unused = tuning.schedules;
  for (const Candidates &nest : nests)
    if (auto found = unused.find(nest.fingerprint);
        found != unused.end() &&
        llvm::is_contained(nest.schedules, found->second))
      unused.erase(found);
  if (!unused.empty())
    diagnose(
        {Diagnostic::Warning,
         llvm::formatv("{0} of the {1} tuned schedules fit no kernel; tune "
                       "again after a change to the program, the flags or "
                       "thunderc",
                       unused.size(), tuning.schedules.size())});
}

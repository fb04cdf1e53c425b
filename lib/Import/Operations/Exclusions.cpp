//===- Exclusions.cpp - Operations that are refused with a reason ---------===//

#include "Table/Table.h"

namespace thunderc::importer {

void addExclusions(Table &table) {
  table.exclude("thunder.uniform_philox",
                "it asks for the very numbers of a generator that is not ours");
}

} // namespace thunderc::importer

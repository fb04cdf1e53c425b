//===- Families.cpp - The table of every family ---------------------------===//

#include "Table/Table.h"

namespace thunderc::importer {

#define FAMILY(NAME) void add##NAME(Table &table);
#include "Operations/Families.def"

const Table &Table::get() {
  // Never destroyed, which would only slow the exit.
  static thread_local const Table *const instance = [] {
    auto *table = new Table;
#define FAMILY(NAME) add##NAME(*table);
#include "Operations/Families.def"
    return table;
  }();
  return *instance;
}

} // namespace thunderc::importer

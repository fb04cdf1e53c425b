//===- Exclusions.cpp - Operations that are refused with a reason ---------===//

#include "Table/Table.h"

namespace thunderc::importer {

void addExclusions(Table &table) {
  table.exclude("higher_order.associative_scan", "write it with scan");
  table.exclude(
      "aten.rand|aten.rand_like|aten.randn|aten.randn_like|aten.randint|"
      "aten.randint_like|aten.randperm|aten.random|aten.uniform|aten.normal|"
      "aten.normal_functional|aten.bernoulli|aten.multinomial|aten.poisson|"
      "aten.exponential|aten.cauchy|aten.geometric|aten.log_normal|"
      "prims.normal|prims.uniform|thunder.uniform_philox|thunder.randn|"
      "thunder.randint|thunder.multinomial",
      "random operations are not supported");
  table.exclude(
      "aten.nonzero|aten.nonzero_numpy|aten.argwhere|aten.masked_select|"
      "aten.unique|aten._unique|aten._unique2|aten.unique_dim|"
      "aten.unique_consecutive|aten.bincount",
      "results whose size depends on data are not supported");
}

} // namespace thunderc::importer

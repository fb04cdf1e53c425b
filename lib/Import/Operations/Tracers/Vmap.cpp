//===- Vmap.cpp - The calls that an export has for torch.vmap -------------===//

#include "Interpreter/Modes.h"
#include "Operations/Along.h"
#include "Table/Table.h"

namespace thunderc::importer {

static Batch &batchAt(int64_t level) {
  require(level >= 1 && level <= std::ssize(modes().batches),
          "no vmap of level {0} has begun", level);
  return modes().batches[level - 1];
}

void addVmap(Table &table) {
#define PREDISPATCH "torch._functorch_predispatch_"
  table.add(PREDISPATCH "lazy_load_decompositions()", [] {});
  table.laidOut(PREDISPATCH
                "_vmap_increment_nesting(SymInt batch_size, str randomness)",
                [](Expr size, StringRef randomness) {
                  require(randomness != "different",
                          "randomness='different' is not supported; call "
                          "run_decompositions() on the exported program");
                  modes().batches.emplace_back(size);
                  return Tensor(std::ssize(modes().batches));
                });
  table.laidOut(PREDISPATCH "_vmap_decrement_nesting()", [] {
    int64_t level = std::ssize(modes().batches);
    batchAt(level).catchUp();
    modes().batches.pop_back();
    return Tensor(level);
  });
  table.laidOut(PREDISPATCH
                "_add_batch_dim(Tensor self, int batch_dim, int level)",
                [](Tensor x, int64_t dim, int64_t level) {
                  require(x.rank() > 0, "cannot map over {0}", x.describe());
                  return batchAt(level).anyRow(moved(x, dim, 0));
                });
  table.laidOut(PREDISPATCH "_remove_batch_dim(Tensor self, int level, SymInt "
                            "batch_size, int out_dim)",
                [](Tensor x, int64_t level, Object, int64_t dim) {
                  return moved(batchAt(level).stackOf(x), 0, dim);
                });
#undef PREDISPATCH
}

} // namespace thunderc::importer

//===- Stages.cpp - The passes that a nest makes over a row ---------------===//

#include "Loops/Stages.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// Decides what each stage computes, and what it takes from an earlier one.
static void shareValues(const Analysis &nest, AxisSet row,
                        Stages::Keeping keeping,
                        llvm::MutableArrayRef<Stage> stages) {
  auto isInLoop = [&](Value value) {
    return !isa<BufferType>(value.getType()) && (nest.axesOf(value) & row) != 0;
  };
  llvm::DenseMap<Value, Stage *> firstStage;
  llvm::DenseSet<Value> kept;
  auto isCostly = [&](Value value) {
    llvm::SmallSetVector<Value, 8> values;
    values.insert(value);
    int64_t cost = 0;
    for (size_t k = 0; k < values.size() && cost < keeping.minCost; ++k) {
      Operation *op = values[k].getDefiningOp();
      cost += kept.contains(values[k]) ? 1 : costOf(op);
      if (!kept.contains(values[k]))
        values.insert_range(
            llvm::make_filter_range(op->getOperands(), isInLoop));
    }
    return cost >= keeping.minCost;
  };

  int64_t room = keeping.bytes;
  for (Stage &stage : stages) {
    llvm::SetVector<Value> needed;
    auto need = [&](Operation *op) {
      needed.insert_range(llvm::make_filter_range(op->getOperands(), isInLoop));
    };
    llvm::for_each(stage.reductions, need);
    llvm::for_each(stage.stores, need);
    // The list grows on the way.
    for (size_t next = 0; next < needed.size();) {
      Value value = needed[next++];
      Stage *first = firstStage.try_emplace(value, &stage).first->second;
      DType dtype = computeType(prims::dtypeOf(value));
      int64_t bytes = keeping.copies * info(dtype).bytes;
      // What is kept is read back at every point of the row.
      bool fillsRow = (nest.axesOf(value) & row) == row;
      if (first != &stage && !kept.contains(value) && fillsRow &&
          dtype != DType::Bool && bytes > 0 && bytes <= room &&
          isCostly(value)) {
        room -= bytes;
        kept.insert(value);
        first->saves.push_back(value);
      }
      if (first != &stage && kept.contains(value)) {
        stage.restores.push_back(value);
      } else {
        stage.cost += costOf(value.getDefiningOp());
        need(value.getDefiningOp());
      }
    }
  }
}

Stages::Stages(const Analysis &nest, AxisSet row, Keeping keeping) {
  auto stage = [&](Operation *op) -> Stage & {
    loops.resize(std::max<size_t>(loops.size(), nest.stageOf(op) + 1));
    return loops[nest.stageOf(op)];
  };
  for (ReduceOp reduce : nest.reductions)
    stage(reduce).reductions.push_back(reduce);

  SmallVector<StoreOp> inPlace;
  for (StoreOp store : nest.stores) {
    auto reduce = store.getValue().getDefiningOp<ReduceOp>();
    auto readsBuffer = [&](const Access &access) {
      return !access.isStore && access.buffer == store.getBuffer();
    };
    if (reduce && setOf(reduce.getAxes()) != row)
      columnStores.push_back(store);
    else if ((nest.axesOf(store) & row) == 0)
      rowStores.push_back(store);
    else if (Stage &own = stage(store);
             llvm::none_of(nest.accesses, readsBuffer))
      own.stores.push_back(store);
    else
      inPlace.push_back(store);
  }
  // Any stage may read the old values again.
  loops.back().stores.append(inPlace);
  shareValues(nest, row, keeping, loops);
}

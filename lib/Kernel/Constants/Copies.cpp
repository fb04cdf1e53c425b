//===- Copies.cpp - Reading a table from its packed copy ------------------===//

#include "Constants/Copies.h"
#include "Builder/NestBuilder.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Reading from a copy is slower, which a smaller table would not repay.
static constexpr int64_t minTableBytes = 16 << 10;

bool kernel::mayReadFromCopy(Value table, ArrayRef<Operation *> readers) {
  auto isOutsideProduct = [](Operation *reader) {
    auto load = dyn_cast<LoadOp>(reader);
    if (!load || !isa<NestOp>(load->getParentOp()))
      return false;
    Analysis nest(cast<NestOp>(load->getParentOp()));
    return !load.getPositions().empty() ||
           llvm::none_of(nest.reductions, [&](ReduceOp sum) {
             return sum.getFactor() && nest.axesOf(sum.getResult()) != 0 &&
                    (nest.axesOf(reader) & nest.reducedAxes()) != 0;
           });
  };
  return bufferType(table).getBytes().hint() >= minTableBytes &&
         llvm::all_of(readers, isOutsideProduct);
}

static std::optional<Copy> asCopy(NestOp op) {
  Analysis nest(op);
  if (nest.body->getOperations().size() != 2 || nest.stores.size() != 1 ||
      nest.isOrdered())
    return std::nullopt;
  const Access &load = nest.accesses.front(), &store = nest.accesses.back();
  // A store may also pack narrow integers into words, which no load can undo.
  if (bufferType(store.buffer).getDtype() !=
          bufferType(load.buffer).getDtype() ||
      llvm::count_if(store.buffer.getUsers(), llvm::IsaPred<StoreOp>) != 1 ||
      load.index().constantTerm() != 0 || store.index().constantTerm() != 0)
    return std::nullopt;
  SmallVector<int64_t> axes = listOf(nest.allAxes());
  llvm::sort(axes, [&](int64_t a, int64_t b) {
    return nest.strideOf(load, a) > nest.strideOf(load, b);
  });
  Copy copy{.buffer = store.buffer};
  // Every element is copied if each axis spans a stride of the one outside it.
  // It may span more, as where the last panel is padded.
  int64_t needed = bufferType(load.buffer).getLength().hint();
  for (int64_t axis : axes) {
    std::optional<int64_t> from = nest.strideOf(load, axis),
                           to = nest.strideOf(store, axis);
    if (from < 1 || !to || *from * nest.extents[axis].hint() < needed)
      return std::nullopt;
    copy.axes.push_back({*from, *to});
    needed = *from;
  }
  return needed == 1 ? std::optional(copy) : std::nullopt;
}

std::vector<Copy> Copy::allOf(Value source) {
  std::vector<Copy> copies;
  for (Operation *user : source.getUsers())
    if (isa<LoadOp>(user))
      if (std::optional<Copy> copy = asCopy(cast<NestOp>(user->getParentOp())))
        copies.push_back(*copy);
  return copies;
}

Value Copy::redirect(LoadOp load) const {
  IndexedOp indexed = load;
  Expr rest = indexed.getIndex(), place = 0;
  for (auto [inSource, inCopy] : axes) {
    place += floorDiv(rest, inSource) * inCopy;
    rest = mod(rest, inSource);
  }
  Value own = allocate(load->getParentOp(), bufferType(buffer).getDtype(),
                       bufferType(buffer).getLength());
  own.getDefiningOp<AllocOp>().setConstant(true);
  load.getBufferMutable().assign(own);
  indexed.setIndex(place);
  return own;
}

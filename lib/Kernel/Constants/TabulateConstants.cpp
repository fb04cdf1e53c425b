//===- TabulateConstants.cpp - A constant for each value of a symbol ------===//

#include "Builder/NestBuilder.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Symbolic/Symbols.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_TABULATECONSTANTS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// How much larger the table may be than the constants that it is made from.
/// This leaves room for whole panels, and for scales that are widened.
static constexpr double maxGrowth = 2.5;

/// The only symbol in the nest's indices, if it comes from data and has a
/// bound, as the number of an expert does.
static std::optional<Atom> findSelector(NestOp nest) {
  SmallVector<Atom, 2> symbols;
  for (IndexedOp op : nest.getOps<IndexedOp>())
    for (const Expr &expr : op.getExprsAttr().getValue())
      llvm::append_range(symbols, symbolsOf(expr));
  if (symbols.empty() || !llvm::all_equal(symbols) ||
      symbols.front().id < firstDataSymbol ||
      !Expr::fromAtom(symbols.front()).range().isWithin({0, INT32_MAX}) ||
      !product(nest.getExtents()).isConstant())
    return std::nullopt;
  return symbols.front();
}

static void tabulate(NestOp nest) {
  Effects effects(nest);
  if (effects.writes.size() != 1 || effects.reads.empty() ||
      !llvm::all_of(effects.reads, isConstantBuffer))
    return;
  std::optional<Atom> selector = findSelector(nest);
  Analysis analysis(nest);
  if (!selector || analysis.stores.size() != 1 || analysis.isOrdered() ||
      !analysis.reductions.empty())
    return;
  Access store = analysis.accesses.back();
  Expr symbol = Expr::fromAtom(*selector), count = symbol.range().max + 1;
  BufferType type = bufferType(store.buffer);
  double room = 0;
  for (Value source : effects.reads)
    room +=
        maxGrowth * static_cast<double>(bufferType(source).getBytes().hint());
  auto isLoadOrTheStore = [&](Operation *user) {
    return user == store.op || isa<LoadOp>(user);
  };
  if (!store.buffer.getDefiningOp<AllocOp>() || !type.getBytes().isConstant() ||
      static_cast<double>(type.getBytes().hint()) *
              static_cast<double>(count.hint()) >
          room ||
      store.buffer.getParentBlock() != nest->getBlock() ||
      !provablyIndexes(store.index(), store.length()) ||
      !llvm::all_of(store.buffer.getUsers(), isLoadOrTheStore))
    return;

  Value table = allocate(nest, type.getDtype(), type.getLength() * count);
  for (mlir::OpOperand &use :
       llvm::make_early_inc_range(store.buffer.getUses())) {
    auto op = cast<IndexedOp>(use.getOwner());
    op.setIndex(op.getIndex() +
                symbol *
                    (isa<StoreOp>(*op) ? store.length() : type.getLength()));
    if (op != store.op)
      use.set(table);
  }
  cast<StoreOp>(*store.op).getBufferMutable().assign(table);
  Exprs extents{count};
  llvm::append_range(extents, nest.getExtents());
  Exprs axes = axesOf(extents);
  nest = remapAxes(nest, extents, ArrayRef(axes).drop_front());
  for (IndexedOp op : nest.getOps<IndexedOp>())
    op.setIndex(op.getIndex().substitute([&](const Atom &variable) {
      return variable == *selector ? std::optional(axes.front()) : std::nullopt;
    }));
  markIfConstant(collapseAxes(nest));
}

namespace {
struct TabulateConstants : impl::TabulateConstantsBase<TabulateConstants> {
  void runOnOperation() override {
    SmallVector<NestOp> nests;
    getOperation().walk([&](NestOp nest) {
      if (!nest.getTile() && !nest.getSchedule())
        nests.push_back(nest);
    });
    llvm::for_each(nests, tabulate);
  }
};
} // namespace

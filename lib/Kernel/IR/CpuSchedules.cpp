//===- CpuSchedules.cpp - Verifying a CPU's schedules ---------------------===//

#include "IR/Requirements.h"

#include "thunderc/Kernel/Product.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Bounds what is on the stack.
static constexpr int64_t maxBlock = 1 << 14;

StringRef CpuPointwiseAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needPointwise(nest),
                     {nest.orderedAxes() == 0, "stores that cannot meet"}});
}

StringRef CpuTransposeAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet(
      {needTranspose(nest, *this),
       {isWithin(getStripSquares(), 1, 64) &&
            isWithin(getTaskRows(), 1, maxBlock),
        "strips of 1 to 64 squares, and tasks of 1 to 16384 rows"}});
}

StringRef CpuRowAttr::findUnmet(const Analysis &nest) const {
  bool hasTile = !nest.isCut && !contains(nest.reducedAxes(), getTileAxis()) &&
                 isPowerOf2UpTo(getTileRows(), getLanes());
  return firstUnmet(
      {needRows(nest, *this),
       {getTileAxis() < 0 || hasTile,
        "a tile of whole rows, as many as a power of 2 up to its lanes"}});
}

StringRef CpuColumnAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needColumns(nest, *this)});
}

StringRef CpuBlockedColumnAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet(
      {needColumns(nest, *this),
       {isWithin(getVectors(), 1, maxBlock) && isWithin(getRows(), 1, maxBlock),
        "from 1 to 16384 vectors and rows"}});
}

StringRef CpuRowColumnAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needRowsAndColumns(nest, *this)});
}

StringRef CpuScanAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needScan(nest)});
}

StringRef CpuScatterAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needScatter(nest, *this),
                     {getTasks() >= 1, "a task or more"},
                     {getOwners() == 1 || (isPowerOf2UpTo(getOwners(), 64) &&
                                           findScatteredRow(nest)),
                      "one owner, or a power of 2 up to 64 for the rows that "
                      "an index picks"}});
}

StringRef kernel::findUnmet(RegisterTileAttr tile, const Analysis &nest) {
  std::optional<Product> product;
  if (isWithin(tile.getAxis(), 0, nest.rank() - 1))
    product = Product::of(nest, tile.getAxis());
  return firstUnmet({
      {product.has_value(), "a product with its columns along the axis"},
      {tile.getLanes() >= 2 && isPowerOf2UpTo(tile.getLanes(), 64) &&
           isWithin(tile.getVectors(), 1, 16) &&
           isWithin(tile.getRows(), 1, 32),
       "2 to 64 lanes, 1 to 16 vectors and 1 to 32 rows"},
      {product && product->findDot(tile.getDot()),
       "a known instruction that takes the product's factors"},
      {llvm::is_contained({int64_t{0}, int64_t{1}, panelSections},
                          tile.getSections()),
       "0, 1 or 4 sections"},
      {!product || !product->words || product->words->maxNibbleTerms == 0 ||
           (product->groupTerms != 0 &&
            provablyLessEqual(product->sizeOf(product->withinGroup()) *
                                  product->words->termsPerLane,
                              product->words->maxNibbleTerms)),
       "groups whose sums fit in 16 bits"},
  });
}

StringRef CpuContractionAttr::findUnmet(const Analysis &nest) const {
  if (StringRef unmet = kernel::findUnmet(getTile(), nest); !unmet.empty())
    return unmet;
  if (!isWithin(getDepth(), 1, 4096) || !isWithin(getPanels(), 1, maxBlock) ||
      !isWithin(getWaitingTiles(), 1, maxBlock) || getBandRows() < 0)
    return "a block of 1 to 4096 terms and 1 to 16384 panels, and a tile or "
           "more to wait";
  Product product = *Product::of(nest, getAxis());
  int64_t width = getTile().getWidth(), vectors = getEpilogueVectors();
  auto isWhole = [&](Value operand) {
    return product.hasWholePanels(operand, width);
  };
  bool isEven = provablyDivides(width, nest.extents[getAxis()]);
  return firstUnmet({
      {isWhole(product.left) &&
           (getStage() || llvm::all_of(product.rights, isWhole)),
       "operands in whole panels, unless they are staged"},
      {getTile().getDot().empty() ||
           (getStage() &&
            getDepth() % product.findDot(getTile().getDot())->termsPerLane ==
                0 &&
            product.findLeftRuns(/*narrow=*/true)),
       "staged blocks and contiguous rows for its instruction"},
      {!product.words || product.words->form != DotInstruction::Runs ||
           getDepth() * product.words->termsPerLane % runTerms == 0,
       "slices of whole runs"},
      {vectors != 0 || (isEven && product.rights.size() == 1 &&
                        product.slice(getDepth()).count == 1),
       "one sum of one block in whole panels, to finish it in registers"},
      {vectors == 0 || vectors == 1 ||
           (isEven && isPowerOf2UpTo(vectors, 8) &&
            getPanels() * getTile().getVectors() % vectors == 0 &&
            provablyDivides(vectors * getLanes(), nest.extents[getAxis()])),
       "an epilogue whose vectors divide its blocks and columns"},
  });
}

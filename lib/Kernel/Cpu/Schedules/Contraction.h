//===- Contraction.h - Products by a microkernel ----------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CPU_SCHEDULES_CONTRACTION_H
#define THUNDERC_KERNEL_CPU_SCHEDULES_CONTRACTION_H

#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Product.h"

namespace thunderc::kernel {

/// Up to so many taps, a depthwise convolution is faster spelled out than in
/// tiles, for which its image has to be padded first.
constexpr int64_t maxUnrolledTaps = 9;

/// A product, and the part of its result that stays in registers.
struct Tiling {
  /// The one that choose-tiles has recorded, if any. It has no estimates.
  static std::optional<Tiling> of(const Analysis &nest);
  int64_t width() const { return tile.getWidth(); }
  DotInstruction dot() const { return *product.findDot(tile.getDot()); }

  Product product;
  RegisterTileAttr tile;
  /// Estimates for the whole nest on one core, and for its multiply-adds alone.
  double cycles = 0, arithmetic = 0;
};

/// The best way to read the nest as a product. A constant operand can have any
/// layout at no cost.
std::optional<Tiling> chooseTiling(const Analysis &nest, CpuAttr cpu);
/// Every way, whether or not it pays.
SmallVector<Tiling, 0> listTilings(const Analysis &nest, CpuAttr cpu);
/// Adds the moving of operands to one of those. Returns whether it pays.
bool completeEstimate(Tiling &tiling, CpuAttr cpu);

/// Whether tiles can take the left operand from where it is.
bool isLeftReady(const Tiling &tiling, CpuAttr cpu);
/// What the loads of an operand touch.
int64_t bytesOf(const Product &product, Value operand);

/// Chooses the blocks and the epilogue around a tile, for the operands as they
/// lie.
std::optional<Choice> planContraction(Tiling tiling, CpuAttr cpu);
/// The same plan, with threads that share out just columns, or rows first.
SmallVector<CpuContractionAttr> otherBands(CpuContractionAttr plan);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CPU_SCHEDULES_CONTRACTION_H

//===- Contraction.h - Choosing a product's tiles ---------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULES_CONTRACTION_H
#define THUNDERC_KERNEL_SCHEDULES_CONTRACTION_H

#include "thunderc/Kernel/Machine.h"
#include "thunderc/Kernel/Product.h"

namespace thunderc::kernel {

/// Up to so many taps, a depthwise convolution is faster spelled out than in
/// tiles, for which its image has to be padded first.
constexpr int64_t mostUnrolledTaps = 9;

/// A product, and the part of its result that stays in registers.
struct Tiling {
  int64_t width() const { return lanes * vectors; }

  Product product;
  int64_t lanes, vectors, height;
  /// Estimates for the whole nest on one core, and for its multiply-adds alone.
  double cycles, arithmetic = 0;
};

/// The best way to read the nest as a product. An operand that is made of
/// `constants` can have any layout at no cost.
std::optional<Tiling> chooseTiling(const Analysis &nest, const Machine &machine,
                                   const llvm::DenseSet<Value> &constants = {});

/// Whether a value has loads, and all of them are from `constants`.
bool isConstant(const Product &product, Value value,
                const llvm::DenseSet<Value> &constants);

/// Whether to multiply bf16 terms two at a time.
bool takesPairs(const Product &product, const Machine &machine);

/// Whether tiles can take the left operand from where it is.
bool isLeftReady(const Tiling &tiling, const Machine &machine);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULES_CONTRACTION_H

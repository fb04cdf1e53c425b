//===- Sort.cpp - Choosing the kernels of a sort --------------------------===//

#include "Cuda/Sorting/SortBlock.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::gpu_sort;

StringRef SortKernel::name() const {
  static constexpr const char *names[NumKernels] = {
      "sort", "sort_select", "sort_count", "sort_sum", "sort_scatter"};
  return names[kind];
}

SmallVector<SortKernel> codegen::sortKernelsFor(const kernel::SortCall &sort) {
  unsigned keyBytes = info(kernel::bufferType(sort.keys).getDtype()).bytes;
  int64_t tile = tileOf(keyBytes);
  Range length = sort.length.range();
  Range count = sort.count.range();
  bool maySelect =
      sort.count != sort.length && selects(keyBytes, length.max, count.min);
  bool mayUseRadix =
      length.max > tile && !selects(keyBytes, length.max, count.max);

  SmallVector<SortKernel> kernels;
  auto add = [&](Kernel kind) {
    kernels.push_back({kind, 8 * keyBytes, unsigned(8 * entryBytes(keyBytes)),
                       tile / threads});
  };
  if (maySelect || length.min <= tile) {
    add(Network);
    SortKernel &network = kernels.back();
    while (network.held > 1 && network.held / 2 >= length.max)
      network.held /= 2;
    // A position within a tile needs only 16 bits.
    if (keyBytes <= 2 && !maySelect)
      network.entryBits = 32;
  }
  if (maySelect)
    add(Select);
  if (mayUseRadix) {
    add(CountDigits);
    if (length.max > maxUnsummedTiles * tile)
      add(SumCounts);
    add(Scatter);
  }
  return kernels;
}

SmallVector<mlir::Type> codegen::sortParameters(Builder &b) {
  SmallVector<mlir::Type> types(offsetof(Step, isFirst) / 8,
                                b.getType<mlir::LLVM::LLVMPointerType>());
  types.resize(sizeof(Step) / 8, b.getI64Type());
  return types;
}

void codegen::emitSortKernel(Builder &b, Device &device,
                             const SortKernel &kernel) {
  static constexpr void (*emitters[NumKernels])(SortBlock &) = {
      emitNetwork, emitSelect, emitCountDigits, emitSumCounts, emitScatter};
  SortBlock block(b, device, kernel);
  emitters[kernel.kind](block);
}

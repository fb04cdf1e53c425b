//===- DerivedWeights.cpp - Weights that the compiler makes ---------------===//

#include "Quantize/DerivedWeights.h"

#include "thunderc/Prims/Strides.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace thunderc;
using namespace thunderc::prims;

WeightOp thunderc::weightOf(Builder &b, StringRef name, DType dtype,
                            ArrayRef<Expr> sizes) {
  auto type = TensorType::get(b.getContext(), dtype, sizes);
  return WeightOp::create(b, type, name,
                          type.withStrides(contiguousStrides(sizes)), nullptr);
}

const StoredTensor &thunderc::addTensor(WeightMatches &weights,
                                        const std::string &name, DType dtype,
                                        ArrayRef<Expr> sizes, StringRef bytes) {
  std::shared_ptr owner = llvm::MemoryBuffer::getMemBufferCopy(bytes);
  auto shape = llvm::map_range(sizes, std::mem_fn(&Expr::hint));
  return weights[name] = {.name = name,
                          .dtypeName = info(dtype).name.upper(),
                          .dtype = dtype,
                          .shape = {shape.begin(), shape.end()},
                          .bytes = owner->getBuffer(),
                          .owners = {owner}};
}

//===- Pointwise.cpp - The pointwise schedule -----------------------------===//

#include "Cpu/CpuKernel.h"

using namespace thunderc;
using namespace thunderc::codegen;

Expr codegen::emitPointwise(CpuKernel &k) {
  return k.parallel(k.otherThan(0), {}, [&](const Point &point) {
    k.prefetchAhead(point);
    k.prefetchGathers(point);
    k.body.store(k.nest.stores, point);
  });
}

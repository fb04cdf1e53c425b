//===- Targets.cpp - What follows from a target ---------------------------===//

#include "thunderc/Kernel/Targets.h"

#include "mlir/IR/BuiltinOps.h"

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
struct Vectors {
  int64_t bytes, registers;
  bool hasFma;
};
} // namespace

/// By Isa.
static constexpr Vectors vectors[] = {
    {16, 16, false}, {32, 16, true}, {64, 32, true}, {16, 32, true}};

static const Vectors &vectorsOf(Isa isa) {
  return vectors[llvm::to_underlying(isa)];
}

int64_t kernel::vectorBytesOf(Isa isa) { return vectorsOf(isa).bytes; }

int64_t CpuAttr::getVectorBytes() const { return vectorBytesOf(getIsa()); }
int64_t CpuAttr::getVectorRegisters() const {
  return vectorsOf(getIsa()).registers;
}
bool CpuAttr::hasFma() const { return vectorsOf(getIsa()).hasFma; }

bool CpuAttr::hasFeature(StringRef name) const {
  return getFeatures() &&
         llvm::is_contained(getFeatures(),
                            mlir::StringAttr::get(getContext(), name));
}

mlir::LogicalResult
CpuAttr::verify(function_ref<mlir::InFlightDiagnostic()> emitError, Isa,
                mlir::ArrayAttr, int64_t l1Bytes, int64_t l2Bytes,
                int64_t streamingBytes, int64_t, int64_t chains) {
  if (chains != 4 && chains != 8)
    return emitError() << "expected 4 or 8 chains";
  if (l1Bytes < 4096 || l2Bytes < l1Bytes || l2Bytes > 1 << 30 ||
      streamingBytes < 0)
    return emitError() << "needs growing caches, from 4 KB to 1 GB";
  return mlir::success();
}

int64_t GpuAttr::getBusyThreads() const {
  return static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(getMultiprocessors() * 1024));
}

/// The first GPU that has them for all dtypes, and asynchronous copies, is
/// sm_80.
bool GpuAttr::hasTensorCores() const { return getOldest() >= 80; }

mlir::LogicalResult
GpuAttr::verify(function_ref<mlir::InFlightDiagnostic()> emitError,
                int64_t oldest, int64_t newest, int64_t multiprocessors, bool,
                bool) {
  if (oldest > newest || multiprocessors < 1 || multiprocessors > 4096)
    return emitError() << "needs architectures in order, and from 1 to 4096 "
                          "multiprocessors";
  return mlir::success();
}

static CpuAttr defaultCpu(Operation *op) {
  return CpuAttr::get(op->getContext(), Isa::Avx512, nullptr, 48 << 10, 1 << 20,
                      32 << 20, /*prefetch_elements=*/512, /*chains=*/4);
}

mlir::Attribute kernel::targetOf(Operation *op) {
  Operation *module =
      isa<mlir::ModuleOp>(op) ? op : op->getParentOfType<mlir::ModuleOp>();
  mlir::Attribute target = module->getAttr(targetAttrName);
  return isa_and_present<CpuAttr, GpuAttr>(target) ? target : defaultCpu(op);
}

CpuAttr kernel::cpuOf(Operation *op) {
  auto cpu = dyn_cast<CpuAttr>(targetOf(op));
  return cpu ? cpu : defaultCpu(op);
}

GpuAttr kernel::gpuOf(Operation *op) {
  auto gpu = dyn_cast<GpuAttr>(targetOf(op));
  return gpu ? gpu
             : GpuAttr::get(op->getContext(), 80, 90,
                            GpuAttr::defaultMultiprocessors, false, false);
}

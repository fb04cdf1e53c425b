//===- Values.cpp - What a weight's values allow --------------------------===//

#include "Weights/Values.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Parallel.h"

using namespace thunderc;
using prims::WeightOp;
namespace endian = llvm::support::endian;

/// A smaller matrix stays in the caches, so narrowing it would only slow it.
static constexpr int64_t minHalvedElements = 1 << 16;

std::unique_ptr<float[]> thunderc::widen(const StoredTensor &tensor) {
  static const std::vector<float> ofHalf = [] {
    std::vector<float> table;
    for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits)
      table.push_back(
          llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, bits))
              .convertToFloat());
    return table;
  }();
  size_t count = tensor.bytes.size() / info(*tensor.dtype).bytes;
  auto wide = std::make_unique_for_overwrite<float[]>(count);
  if (tensor.dtype == DType::F32) {
    llvm::copy(tensor.bytes, reinterpret_cast<char *>(wide.get()));
    return wide;
  }
  for (size_t index = 0; index < count; ++index) {
    uint32_t bits = endian::read16le(tensor.bytes.data() + 2 * index);
    wide[index] = tensor.dtype == DType::BF16 ? std::bit_cast<float>(bits << 16)
                                              : ofHalf[bits];
  }
  return wide;
}

const StoredTensor &thunderc::tensorOf(WeightOp weight,
                                       const WeightMatches &weights) {
  return weights.at(WeightName::parse(weight.getName()).parameter);
}

/// Never for a NaN, whose payload a cast need not keep.
static bool holds(DType half, uint32_t bits) {
  float magnitude = std::abs(std::bit_cast<float>(bits));
  if (half == DType::BF16)
    return (bits & 0xffff) == 0 && !std::isnan(magnitude);
  // An f16 has 11 significant bits, and is a multiple of 2^-24.
  float steps = magnitude * 0x1p24F;
  return (bits & 0x1fff) == 0 && magnitude <= 65504 &&
         steps == static_cast<float>(static_cast<int64_t>(steps));
}

static bool holdsAll(DType half, const StoredTensor &tensor) {
  if (tensor.dtype != DType::F32)
    return tensor.dtype == half;
  for (const char *at = tensor.bytes.begin(); at != tensor.bytes.end(); at += 4)
    if (!holds(half, endian::read32le(at)))
      return false;
  return true;
}

/// Such kernels widen in registers, and give the same bits.
static bool isFactorOrTable(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<prims::LayoutOp>(user) && use.getOperandNumber() > 0)
      return true;
    return isa<prims::DotOp, prims::GatherOp>(user) ||
           (isa<prims::TransposeOp, prims::ReindexOp, prims::BroadcastInDimOp>(
                user) &&
            isFactorOrTable(user->getResult(0)));
  });
}

static void storeAs(DType half, WeightOp weight, DType inFile) {
  prims::Builder b(weight);
  prims::TensorType type =
      weight.getType().withDtype(inFile).withStrides(prims::stridesOf(weight));
  Value stored = WeightOp::create(b, type, weight.getName(), type, nullptr);
  // Folding narrows it once, and leaves the widening to each call.
  weight.replaceAllUsesWith(b.convert(b.convert(stored, half), DType::F32));
  weight.erase();
}

template <typename Integer>
static std::array<int64_t, 2> extremesOf(StringRef bytes) {
  auto low = std::numeric_limits<Integer>::max();
  auto high = std::numeric_limits<Integer>::min();
  for (size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
    auto value =
        endian::read<Integer>(bytes.data() + at, llvm::endianness::little);
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high};
}

/// For codes and zero points.
static constexpr std::pair<DType, std::array<int64_t, 2> (*)(StringRef)>
    scans[] = {{DType::I8, extremesOf<int8_t>},
               {DType::U8, extremesOf<uint8_t>},
               {DType::I32, extremesOf<int32_t>},
               {DType::I64, extremesOf<int64_t>}};

void thunderc::noteValues(mlir::ModuleOp module, const WeightMatches &weights,
                          ArrayRef<DType> halves) {
  llvm::MapVector<StringRef, SmallVector<WeightOp, 1>> byName;
  module.walk([&](WeightOp op) { byName[op.getName()].push_back(op); });
  auto groups = byName.takeVector();
  struct Finding {
    std::optional<DType> half;
    std::optional<std::array<int64_t, 2>> range;
  };
  std::vector<Finding> findings(groups.size());
  llvm::parallelFor(0, groups.size(), [&](size_t k) {
    llvm::MutableArrayRef<WeightOp> ops = groups[k].second;
    const StoredTensor &tensor = tensorOf(ops.front(), weights);
    prims::TensorType type = ops.front().getType();
    for (auto [dtype, scan] : scans)
      if (type.getDtype() == dtype && !type.isEmpty())
        findings[k].range = scan(tensor.bytes);
    if (type.getDtype() == DType::F32 && type.getRank() == 2 &&
        type.getNumElements().hint() >= minHalvedElements &&
        llvm::all_of(ops, isFactorOrTable))
      for (DType half : halves)
        if (!findings[k].half && holdsAll(half, tensor))
          findings[k].half = half;
  });
  for (auto [group, finding] : llvm::zip_equal(groups, findings))
    for (WeightOp op : group.second) {
      if (finding.range)
        op.setRange(*finding.range);
      if (finding.half)
        storeAs(*finding.half, op, *tensorOf(op, weights).dtype);
    }
}

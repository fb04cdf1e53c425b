//===- Ptx.cpp - Instructions that are written as PTX ---------------------===//

#include "Cuda/Ptx.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using namespace thunderc::codegen;
using kernel::MmaKind;
using llvm::formatv;
using mlir::Type;
namespace LLVM = mlir::LLVM;

/// The bytes of each row that one instruction multiplies.
static constexpr int64_t mmaBytes = 32;

static std::string constraintOf(Type type) {
  return type.isF32() ? "f" : type.isInteger(32) ? "r" : "l";
}

/// `{$4, $5}`
static std::string registers(size_t first, size_t count) {
  return "{" +
         llvm::join(
             llvm::map_range(llvm::seq(first, first + count),
                             [](size_t k) { return "$" + std::to_string(k); }),
             ", ") +
         "}";
}

Values Ptx::emit(const llvm::Twine &text, ValueRange operands,
                 mlir::TypeRange results, size_t tied, bool isPure) const {
  SmallVector<std::string> constraints;
  for (Type type : results)
    constraints.push_back("=" + constraintOf(type));
  for (auto [k, type] : llvm::enumerate(operands.getTypes()))
    constraints.push_back(k < tied ? std::to_string(k) : constraintOf(type));
  if (!isPure)
    constraints.emplace_back("~{memory}");

  SmallVector<Type> types(results);
  if (types.size() > 1)
    types = {LLVM::LLVMStructType::getLiteral(b.getContext(), types)};
  auto op = LLVM::InlineAsmOp::create(
      b, types, operands, text.str(), llvm::join(constraints, ","),
      /*has_side_effects=*/!isPure, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
      /*operand_attrs=*/nullptr);
  if (results.size() <= 1)
    return op->getResults();
  return llvm::map_to_vector(
      llvm::seq<int64_t>(std::ssize(results)), [&](int64_t k) -> Value {
        return LLVM::ExtractValueOp::create(b, op.getRes(), k);
      });
}

void Ptx::emitBetween(const llvm::Twine &text,
                      llvm::MutableArrayRef<Value> values) const {
  llvm::copy(emit(text, values, ValueRange(values).getTypes(), values.size()),
             values.begin());
}

Lanes Ptx::i32(int64_t value) const {
  return wrap(integer(b, value, b.getI32Type()));
}

Lanes Ptx::f32(double value) const {
  return wrap(emitConstant(b, b.getF32Type(), value));
}

Lanes Ptx::sharedMemory(int64_t bytes) const {
  return wrap(LLVM::PtrToIntOp::create(b, b.getI32Type(),
                                       device.dynamicShared(b, bytes)));
}

static Value sharedPointer(Builder &b, Value address) {
  return LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(sharedAddressSpace), address);
}

static unsigned alignmentOf(Type type) {
  auto vector = dyn_cast<mlir::VectorType>(type);
  return std::min((vector ? vector.getNumElements() : 1) *
                      getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8,
                  kernel::chunkBytes);
}

Value Ptx::loadShared(Type type, Value address) const {
  return LLVM::LoadOp::create(b, type, sharedPointer(b, address),
                              alignmentOf(type));
}

void Ptx::storeShared(Value value, Value address) const {
  LLVM::StoreOp::create(b, value, sharedPointer(b, address),
                        alignmentOf(value.getType()));
}

void Ptx::copyAsync(Value to, Value from, Value bytes, bool isReused) const {
  emit(formatv("cp.async.{0}.shared.global [$0], [$1], 16, $2;",
               isReused ? "ca" : "cg"),
       {to, from, bytes});
}

void Ptx::commitCopies() const { emit("cp.async.commit_group;"); }

void Ptx::awaitCopies(int64_t pending) const {
  emit(formatv("cp.async.wait_group {0};", pending));
}

Values Ptx::loadMatrices(Value address, bool transposed) const {
  return emit(formatv("ldmatrix.sync.aligned.m8n8.x4{0}.shared.b16 {1}, [$4];",
                      transposed ? ".trans" : "", registers(0, 4)),
              address, SmallVector<Type>(4, b.getI32Type()));
}

static int64_t termsOf(const MmaKind &kind) {
  return mmaBytes / info(kind.factor).bytes;
}

void Ptx::multiply(const MmaKind &kind, ValueRange left, ValueRange right,
                   llvm::MutableArrayRef<Value> sums) const {
  Values operands(sums);
  llvm::append_range(operands, left);
  llvm::append_range(operands, right);
  // Tensor cores would cut off the last bits, which shrinks every sum.
  if (kind.factor == DType::F32)
    for (Value &factor : llvm::drop_begin(operands, sums.size()))
      factor = emit("cvt.rna.tf32.f32 $0, $1;", factor, b.getI32Type(), 0,
                    /*isPure=*/true)
                   .front();
  llvm::copy(emit(formatv("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} "
                          "{3}, {4}, {5}, {6};",
                          termsOf(kind), kind.sumName, kind.factorName,
                          registers(0, 4), registers(8, 4), registers(12, 2),
                          registers(4, 4)),
                  operands, ValueRange(sums).getTypes()),
             sums.begin());
}

void Ptx::multiplyAsync(const MmaKind &kind, Lanes left, Lanes right,
                        Lanes offset, llvm::MutableArrayRef<Value> sums) const {
  // An address in sixteenths, groups of 8 rows that are 1,024 bytes apart, and
  // the chunks of a row swizzled by its number.
  auto describe = [&](Lanes tile, int64_t bytes) {
    Lanes start =
        (((tile & 0x3ffff) >> 4) + ((1 << 16) + bytes / 16)) + (offset >> 4);
    return start.resize(64, /*isSigned=*/false) |
           (uint64_t{64} << 32 | uint64_t{1} << 62);
  };
  // Floats take two signs, and two flags for transposing.
  StringRef options = isHalf(kind.factor) ? ", 1, 1, 0, 0" : "";
  size_t count = sums.size();
  std::string text =
      "{ .reg .pred adds; setp.eq.b32 adds, 0, 0; " +
      formatv("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{3} {4}, ${5}, "
              "${6}, adds{7};",
              2 * count, termsOf(kind), kind.sumName, kind.factorName,
              registers(0, count), 2 * count, 2 * count + 1, options)
          .str() +
      " }";
  emitBetween("wgmma.fence.sync.aligned;", sums);
  for (int64_t bytes = 0; bytes < kernel::stepBytes; bytes += mmaBytes) {
    Values operands(sums);
    operands.append({describe(left, bytes), describe(right, bytes)});
    llvm::copy(emit(text, operands, ValueRange(sums).getTypes(), count),
               sums.begin());
  }
  emit("wgmma.commit_group.sync.aligned;");
}

void Ptx::awaitProducts(int64_t pending,
                        llvm::MutableArrayRef<Value> sums) const {
  emitBetween(formatv("wgmma.wait_group.sync.aligned {0};", pending), sums);
}

void Ptx::showCopiesToProducts() const {
  emit("fence.proxy.async.shared::cta;");
}

Lanes Ptx::exp2(Value x, bool flushes) const {
  return wrap(emit(formatv("ex2.approx{0}.f32 $0, $1;", flushes ? ".ftz" : ""),
                   x, x.getType(), 0, /*isPure=*/true)
                  .front());
}

Value Ptx::pack(Value low, Value high, DType dtype) const {
  return emit(formatv("cvt.rn.{0}x2.f32 $0, $1, $2;",
                      MmaKind::of(dtype)->factorName),
              {high, low}, b.getI32Type(), 0, /*isPure=*/true)
      .front();
}

Lanes Ptx::arrive(Value counter) const {
  return wrap(emit("atom.acq_rel.gpu.global.add.u32 $0, [$1], 1;", counter,
                   b.getI32Type())
                  .front());
}

void Ptx::letNextKernelStart() const {
  emit("griddepcontrol.launch_dependents;");
}

void Ptx::awaitLastKernel() const { emit("griddepcontrol.wait;"); }

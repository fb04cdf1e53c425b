//===- Memory.cpp - Loads and stores of vectors ---------------------------===//

#include "Loops/Memory.h"

#include "thunderc/Kernel/Targets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using mlir::Type;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

static unsigned bytesOf(Type element) {
  return element.getIntOrFloatBitWidth() / 8;
}

static Value laneNumbers(Builder &b, int64_t lanes) {
  return arith::ConstantOp::create(
      b, b.getI64VectorAttr(llvm::to_vector(llvm::seq(lanes))));
}

Value codegen::advance(Builder &b, Value base, Type element, Value offset) {
  Type type = withLanes(base.getType(), lanesOf(offset));
  return LLVM::GEPOp::create(b, type, element, base, offset);
}

static Value evaluate(Builder &b, const Address &at, const Expr &expr,
                      Type type) {
  return emitIndex(b, expr, type, [&](const Atom &variable) {
    if (variable.kind == AtomKind::Dynamic)
      return at.dynamics[variable.id];
    return variable.id == laneVariable ? laneNumbers(b, at.vector.lanes)
                                       : at.counters[variable.id];
  });
}

static bool varies(const Address &at, const Expr &expr,
                   bool countLanes = true) {
  bool found = countLanes && expr.usesAxis(laneVariable);
  if (!at.dynamics.empty())
    expr.walk([&](const Atom &atom) {
      found |=
          atom.kind == AtomKind::Dynamic && lanesOf(at.dynamics[atom.id]) > 1;
    });
  return found;
}

Value Address::emitWide(Builder &b, const Expr &expr) const {
  return evaluate(b, *this, expr, b.getI64Type());
}

Value Address::emit(Builder &b, const Expr &expr) const {
  return prefers32Bits ? emitNarrow(b, expr) : emitWide(b, expr);
}

Value Address::emitNarrow(Builder &b, const Expr &expr) const {
  bool narrow = (prefers32Bits || varies(*this, expr)) && fitsIn32Bits(expr) &&
                fitsIn32Bits(length);
  return evaluate(b, *this, expr, b.getIntegerType(narrow ? 32 : 64));
}

bool Address::variesAlongLanes() const { return varies(*this, offset); }

Value codegen::laneMask(Builder &b, const Expr &count, int64_t lanes,
                        const Address &at) {
  if (count == lanes)
    return nullptr;
  // In 32 bits, a mask that is not constant takes half the registers.
  mlir::Type type = b.getI32Type();
  Value limit = at.emitWide(b, count);
  limit = broadcast(b, b.createOrFold<arith::TruncIOp>(type, limit), lanes);
  Value numbers =
      b.createOrFold<arith::TruncIOp>(limit.getType(), laneNumbers(b, lanes));
  return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, numbers,
                                       limit);
}

/// Whether each offset is within the buffer. Lanes that `mask` clears give
/// false.
static Value isInBuffer(Builder &b, const Address &at, Value offset,
                        Value mask = nullptr) {
  Value length =
      evaluate(b, at, max(at.length, 0), getElementTypeOrSelf(offset));
  length = broadcast(b, length, lanesOf(offset));
  // The mask is applied to the length, and not to the comparison, to avoid a
  // bug in LLVM 22: if the comparison proves the same in all lanes, and a
  // constant mask clears a whole register of it, AVX2 code loads that register
  // from memory with no mask.
  if (mask)
    length = arith::AndIOp::create(
        b, length, b.createOrFold<arith::ExtSIOp>(length.getType(), mask));
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, offset, length);
}

Value Address::contains(Builder &b, const Expr &index) const {
  return isInBuffer(b, *this, emit(b, index));
}

/// The lanes that may touch memory, or null for all.
static Value maskOf(Builder &b, const Address &at) {
  Value mask = laneMask(b, at.vector.count, at.vector.lanes, at);
  return at.isInside ? mask
                     : isInBuffer(b, at, at.emitNarrow(b, at.offset), mask);
}

static Value orAll(Builder &b, Value mask, int64_t lanes) {
  return mask ? mask : integer(b, 1, withLanes(b.getI1Type(), lanes));
}

/// The offset, or 0 if that is outside the buffer.
static Value orFirst(Builder &b, const Address &at, Value offset) {
  return arith::SelectOp::create(b, isInBuffer(b, at, offset), offset,
                                 integer(b, 0, offset.getType()));
}

namespace {
/// The contiguous memory that holds a vector with a short stride.
struct Span {
  static std::optional<Span> of(const Address &at);

  /// Lane k is at this place in the span.
  int64_t placeOf(int64_t lane) const {
    return stride < 0 ? lanes - 1 - lane : lane * stride;
  }
  int64_t size() const { return lanes * std::abs(stride); }
  /// From lanes to places, with zeros in the gaps; and back.
  Value spread(Builder &b, Value vector) const;
  Value pick(Builder &b, Value span) const;
  /// The alignment of its start, in a buffer that has `bufferAlignment`.
  unsigned alignment(int64_t bytes, int64_t bufferAlignment) const {
    int64_t aligned = std::min<int64_t>(
        llvm::bit_floor<uint64_t>(size() * bytes), bufferAlignment);
    while (aligned > bytes && !provablyDivides(aligned / bytes, start))
      aligned /= 2;
    return std::max(aligned, bytes);
  }

  int64_t stride, lanes;
  Expr start;
};
} // namespace

std::optional<Span> Span::of(const Address &at) {
  std::optional<Expr> step = at.offset.strideOf(laneVariable);
  int64_t stride = step ? step->asConstant().value_or(0) : 0;
  if (!kernel::isShortStride(stride) || varies(at, at.offset, false))
    return std::nullopt;
  Expr first = at.offset - Expr::axis(laneVariable, at.vector.count) * stride;
  return Span{stride, at.vector.lanes,
              stride < 0 ? first - (at.vector.lanes - 1) : first};
}

Value Span::spread(Builder &b, Value vector) const {
  if (stride == 1)
    return vector;
  SmallVector<int64_t> sources(size(), lanes);
  for (int64_t lane = 0; lane < lanes; ++lane)
    sources[placeOf(lane)] = lane;
  return b.createOrFold<mlir::vector::ShuffleOp>(
      vector, integer(b, 0, vector.getType()), sources);
}

Value Span::pick(Builder &b, Value span) const {
  if (stride == 1)
    return span;
  auto sources = llvm::map_to_vector(
      llvm::seq(lanes), [&](int64_t lane) { return placeOf(lane); });
  return mlir::vector::ShuffleOp::create(b, span, span, sources);
}

/// Whether a part of a vector is better moved in pieces than under a mask.
static bool prefersPieces(const Address &at, bool isStore) {
  using enum InstructionSet::Masks;
  InstructionSet::Masks masks = at.instructions->features.masks;
  bool isFast = masks == All ||
                (masks == LoadsOfWords && !isStore && bytesOf(at.element) >= 4);
  return !isFast && at.isInside && at.vector.count.isConstant();
}

/// Loads `size` elements, of which lane 0 is at `place`.
static Value loadAround(Builder &b, const Address &at, const Span &span,
                        int64_t place, int64_t size) {
  Expr start = span.start + span.placeOf(0) - place;
  Type type = mlir::VectorType::get(size, at.element);
  Value loaded = LLVM::LoadOp::create(
      b, type, advance(b, at.base, at.element, at.emit(b, start)),
      Span{1, size, start}.alignment(bytesOf(at.element), at.alignment));
  SmallVector<int64_t> sources(span.lanes, size);
  for (int64_t lane : llvm::seq(at.vector.count.hint()))
    sources[lane] = place + lane * span.stride;
  return mlir::vector::ShuffleOp::create(b, loaded, integer(b, 0, type),
                                         sources);
}

/// Loads a span that might leave its buffer, if that can do without a mask.
static Value loadUnmasked(Builder &b, const Address &at, const Span &span) {
  int64_t stride = span.stride, count = at.vector.count.hint();
  if (stride > 1 && at.isInside && at.vector.count == span.lanes)
    // The fields of a record start where it does, and so share one load.
    for (int64_t place : {mod(span.start.constantTerm(), stride).hint(),
                          int64_t{0}, stride - 1})
      if (provablyLessEqual(place, span.start) &&
          provablyLessEqual(span.start - place + span.size(), at.length))
        return loadAround(b, at, span, place, span.size());
  if (!prefersPieces(at, /*isStore=*/false))
    return nullptr;
  return loadAround(b, at, span, stride < 0 ? count - 1 : 0,
                    (count - 1) * std::abs(stride) + 1);
}

static void storePieces(Builder &b, const Address &at, const Span &span,
                        Value value) {
  int64_t count = at.vector.count.hint();
  auto store = [&](Value piece, int64_t lane) {
    Value index = at.emit(b, span.start + span.placeOf(lane));
    LLVM::StoreOp::create(b, piece, advance(b, at.base, at.element, index),
                          bytesOf(at.element));
  };
  auto lanes = llvm::to_vector(llvm::seq(count));
  if (span.stride > 1) {
    for (int64_t lane : lanes)
      store(mlir::vector::ExtractOp::create(b, value, lane), lane);
    return;
  }
  if (span.stride < 0)
    std::ranges::reverse(lanes);
  store(mlir::vector::ShuffleOp::create(b, value, value, lanes), lanes.front());
}

/// Each lane's address. Where LLVM has no gather or scatter to use, it computes
/// those in vectors of 64 bits and extracts them, which takes three times as
/// long.
static Values addressesOfLanes(Builder &b, const Address &at, Value offsets) {
  Type number = getElementTypeOrSelf(offsets);
  int64_t lanes = at.vector.lanes;
  std::optional<Expr> stride = at.offset.strideOf(laneVariable);
  bool isLinear = stride && !varies(at, at.offset, /*countLanes=*/false);
  Value stack = isLinear ? nullptr : allocate(b, number, lanes);
  // Volatile, to avoid a bug in LLVM 22: if it forwards a store of two 32-bit
  // offsets to the load of the first, it takes both as one 64-bit offset.
  if (stack)
    LLVM::StoreOp::create(b, offsets, stack, bytesOf(number),
                          /*isVolatile=*/true);
  return llvm::map_to_vector(
      llvm::seq(at.vector.count.hint()), [&](int64_t lane) {
        Expr fromOwn = lane - Expr::axis(laneVariable, at.vector.count);
        Value offset =
            isLinear ? at.emit(b, at.offset + fromOwn * *stride)
                     : LLVM::LoadOp::create(
                           b, number,
                           advance(b, stack, number, integer(b, lane, number)),
                           bytesOf(number));
        return advance(b, at.base, at.element, offset);
      });
}

static bool goesLaneByLane(const Address &at) {
  return !at.instructions->features.gathers && at.isInside &&
         at.vector.count.isConstant();
}

/// If all offsets lie within one register's width, as in an upsampling, a load
/// and a permute replace the gather. They take a fifth of its time, and the
/// test at run time a tenth. The first lane is taken for the lowest, unless the
/// offsets are known to fall at times, as at a reflected border.
static Value gather(Builder &b, const Address &at, Value mask,
                    bool mayFall = false) {
  int64_t lanes = at.vector.lanes;
  Type type = withLanes(at.element, lanes);
  Value offsets = at.emitNarrow(b, at.offset);
  auto general = [&]() -> Values {
    if (goesLaneByLane(at)) {
      Value result = integer(b, 0, type);
      for (auto [lane, pointer] :
           llvm::enumerate(addressesOfLanes(b, at, offsets)))
        result = mlir::vector::InsertOp::create(
            b,
            LLVM::LoadOp::create(b, at.element, pointer, bytesOf(at.element)),
            result, static_cast<int64_t>(lane));
      return {result};
    }
    return {LLVM::masked_gather::create(
        b, type, advance(b, at.base, at.element, offsets),
        orAll(b, mask, lanes), integer(b, 0, type), bytesOf(at.element))};
  };
  // Offsets with a constant stride are never that close.
  bool mayBeNear = varies(at, at.offset, /*countLanes=*/false)
                       ? !at.offset.usesAxis(laneVariable)
                       : !at.offset.strideOf(laneVariable);
  if (mask || !mayBeNear || !at.element.isF32() ||
      lanes != at.instructions->features.permutedLanes ||
      !getElementTypeOrSelf(offsets).isInteger(32) ||
      !provablyLessEqual(lanes, at.length))
    return general().front();

  Value least = mayFall ? Value(mlir::vector::ReductionOp::create(
                              b, mlir::vector::CombiningKind::MINSI, offsets))
                        : mlir::vector::ExtractOp::create(b, offsets, 0);
  Value first = arith::MinSIOp::create(
      b, least, evaluate(b, at, at.length - lanes, b.getI32Type()));
  Value places = arith::SubIOp::create(b, offsets, broadcast(b, first, lanes));
  Value isFar = mlir::vector::ReductionOp::create(
      b, mlir::vector::CombiningKind::OR,
      arith::CmpIOp::create(b, arith::CmpIPredicate::uge, places,
                            integer(b, lanes, places.getType())));
  return choose(b, isFar, general,
                [&]() -> Values {
                  Value near = LLVM::LoadOp::create(
                      b, type, advance(b, at.base, at.element, first),
                      bytesOf(at.element));
                  return {at.instructions->permute(b, near, places)};
                })
      .front();
}

/// How much an expression can change from one lane to the next.
static std::optional<Range> slopeOf(const Expr &expr) {
  constexpr int64_t steep = 1 << 20;
  Range total{0, 0};
  for (const Term &term : expr.terms()) {
    if (!Expr::fromTerms({term}, 0).usesAxis(laneVariable))
      continue;
    const Atom &atom = term.factors.front();
    if (term.factors.size() != 1 || std::abs(term.coefficient / 2) > 4)
      return std::nullopt;
    Range own{1, 1};
    if (!atom.isVariable()) {
      std::optional<Range> left = slopeOf(atom.lhs), right = slopeOf(atom.rhs);
      if (!left || !right)
        return std::nullopt;
      own = {std::min(left->min, right->min), std::max(left->max, right->max)};
      bool divides =
          atom.kind == AtomKind::FloorDiv || atom.kind == AtomKind::Mod;
      if (divides && (atom.rhs.usesAxis(laneVariable) || left->min < 0))
        return std::nullopt;
      // A remainder falls back by any amount.
      if (atom.kind == AtomKind::Mod)
        own.min = -steep;
    }
    auto [least, most] =
        std::minmax({own.min * term.coefficient, own.max * term.coefficient});
    total = {std::max(total.min + least, -steep),
             std::min(total.max + most, steep)};
  }
  return total;
}

/// Away from their borders, reflected, clamped and wrapped offsets are
/// contiguous. If no lane is more than 1 past the last, the ends show that.
static Value loadIfContiguous(Builder &b, const Address &at) {
  std::optional<Range> slope = slopeOf(at.offset);
  if (!slope || slope->max != 1 || !at.instructions->features.fastBranches ||
      at.vector.count != at.vector.lanes || varies(at, at.offset, false))
    return gather(b, at, maskOf(b, at));
  auto offsetAt = [&](int64_t lane) {
    return at.offset.substitute([&](const Atom &atom) -> std::optional<Expr> {
      if (atom.kind == AtomKind::Axis && atom.id == laneVariable)
        return lane;
      return std::nullopt;
    });
  };
  int64_t last = at.vector.lanes - 1;
  Value first = at.emitWide(b, offsetAt(0)),
        end = at.emitWide(b, offsetAt(last));
  Value isPlain = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                        arith::SubIOp::create(b, end, first),
                                        integer(b, last, b.getI64Type()));
  if (!at.isInside)
    for (Value offset : {first, end})
      isPlain = both(b, isPlain, isInBuffer(b, at, offset));
  auto plain = [&]() -> Values {
    return {LLVM::LoadOp::create(b, withLanes(at.element, at.vector.lanes),
                                 advance(b, at.base, at.element, first),
                                 bytesOf(at.element))};
  };
  return choose(b, isPlain, plain,
                [&]() -> Values {
                  return {gather(b, at, maskOf(b, at), slope->min < 0)};
                })
      .front();
}

static Value loadSpan(Builder &b, const Address &at, const Span &span) {
  unsigned bytes = bytesOf(at.element);
  Value mask = maskOf(b, at);
  if (mask || span.stride > 1)
    if (Value loaded = loadUnmasked(b, at, span))
      return loaded;
  Type type = withLanes(at.element, span.size());
  Value start = at.emit(b, span.start);
  bool isWhole =
      !mask && (std::abs(span.stride) == 1 ||
                provablyLessEqual(span.start + span.size(), at.length));
  // An aligned vector is wholly in its buffer or wholly outside.
  if (!at.isInside && at.vector.count == span.size() &&
      provablyDivides(at.vector.count, span.start) &&
      provablyDivides(at.vector.count, at.length)) {
    start = orFirst(b, at, start);
    isWhole = true;
  }
  Value pointer = advance(b, at.base, at.element, start);
  if (isWhole)
    return span.pick(b,
                     LLVM::LoadOp::create(b, type, pointer,
                                          span.alignment(bytes, at.alignment)));
  mask = span.spread(b, orAll(b, mask, at.vector.lanes));
  return span.pick(b, LLVM::MaskedLoadOp::create(b, type, pointer, mask,
                                                 integer(b, 0, type), bytes));
}

Value Address::load(Builder &b) const {
  unsigned bytes = bytesOf(element);
  if (!variesAlongLanes()) {
    Value index = emit(b, offset);
    if (!isInside)
      index = orFirst(b, *this, index);
    return LLVM::LoadOp::create(b, element, advance(b, base, element, index),
                                bytes);
  }

  std::optional<Span> span = Span::of(*this);
  if (!span)
    return loadIfContiguous(b, *this);
  if (isInside || length.isConstant() || vector.count != span->size() ||
      !instructions->features.fastBranches)
    return loadSpan(b, *this, *span);
  // A mask for a symbolic length takes 64-bit lanes. Few vectors need one:
  // those that cross an end of the buffer.
  auto number = [&](const Expr &expr) { return emitWide(b, expr); };
  Value start = number(span->start), last = number(length - span->size());
  Value nearest = arith::MinSIOp::create(
      b, arith::MaxSIOp::create(b, start, number(0)), last);
  auto isLess = [&](Value x, const Expr &limit, arith::CmpIPredicate how) {
    return arith::CmpIOp::create(b, how, x, number(limit));
  };
  Value apart =
      arith::SubIOp::create(b, arith::MaxSIOp::create(b, start, nearest),
                            arith::MinSIOp::create(b, start, nearest));
  // The buffer is too short, or the two are from 1 to `size - 1` apart.
  Value crosses =
      arith::OrIOp::create(b, isLess(last, 0, arith::CmpIPredicate::slt),
                           isLess(arith::SubIOp::create(b, apart, number(1)),
                                  span->size() - 1, arith::CmpIPredicate::ult));
  auto whole = [&]() -> Values {
    return {span->pick(
        b, LLVM::LoadOp::create(b, withLanes(element, span->size()),
                                advance(b, base, element, nearest), bytes))};
  };
  return choose(
             b, crosses,
             [&]() -> Values { return {loadSpan(b, *this, *span)}; }, whole)
      .front();
}

void Address::store(Builder &b, Value value, bool streaming) const {
  unsigned bytes = bytesOf(element);
  if (!variesAlongLanes()) {
    Value index = emit(b, offset), pointer = advance(b, base, element, index);
    if (isInside) {
      LLVM::StoreOp::create(b, value, pointer, bytes);
      return;
    }
    auto single = [&](Value scalar) -> Value {
      return mlir::vector::BroadcastOp::create(
          b, mlir::VectorType::get(1, scalar.getType()), scalar);
    };
    Value mask = single(isInBuffer(b, *this, index));
    LLVM::MaskedStoreOp::create(b, single(value), pointer, mask, bytes);
    return;
  }

  Value mask = maskOf(b, *this);
  std::optional<Span> span = Span::of(*this);
  if (!span && goesLaneByLane(*this)) {
    for (auto [lane, pointer] :
         llvm::enumerate(addressesOfLanes(b, *this, emitNarrow(b, offset))))
      LLVM::StoreOp::create(
          b,
          mlir::vector::ExtractOp::create(b, value, static_cast<int64_t>(lane)),
          pointer, bytes);
    return;
  }
  if (!span) {
    Value pointers = advance(b, base, element, emitNarrow(b, offset));
    LLVM::masked_scatter::create(b, value, pointers,
                                 orAll(b, mask, vector.lanes), bytes);
    return;
  }
  bool hasGaps = mask || span->stride > 1;
  if (hasGaps && prefersPieces(*this, /*isStore=*/true))
    return storePieces(b, *this, *span, value);
  Value pointer = advance(b, base, element, emit(b, span->start));
  value = span->spread(b, value);
  if (hasGaps) {
    mask = span->spread(b, orAll(b, mask, vector.lanes));
    LLVM::MaskedStoreOp::create(b, value, pointer, mask, bytes);
    return;
  }
  unsigned aligned =
      span->alignment(bytes, streaming ? kernel::cacheLineBytes : alignment);
  LLVM::StoreOp::create(b, value, pointer, aligned, /*isVolatile=*/false,
                        streaming && aligned >= 16);
}

void Address::interleave(Builder &b, ArrayRef<Value> values,
                         bool streaming) const {
  int64_t fields = std::ssize(values), lanes = vector.lanes;
  if (fields == 1)
    return store(b, values.front(), streaming);
  // Four values at most, joined in pairs, are the two operands of one shuffle.
  auto pair = [&](int64_t first) -> Value {
    return mlir::vector::ShuffleOp::create(
        b, values[std::min(first, fields - 1)],
        values[std::min(first + 1, fields - 1)],
        llvm::to_vector(llvm::seq(2 * lanes)));
  };
  auto sources = llvm::map_to_vector(llvm::seq(fields * lanes), [&](int64_t k) {
    return k % fields * lanes + k / fields;
  });
  Address all = *this;
  all.vector.lanes *= fields;
  all.vector.count *= fields;
  all.offset += Expr::axis(laneVariable, all.vector.count) -
                Expr::axis(laneVariable, vector.count) * fields;
  Value low = pair(0);
  all.store(b, mlir::vector::ShuffleOp::create(b, low, pair(2), sources),
            streaming);
}

void Address::addAtomically(Builder &b, Value scalar) const {
  Value index = emit(b, offset);
  LLVM::AtomicRMWOp::create(
      b, element.isInteger() ? LLVM::AtomicBinOp::add : LLVM::AtomicBinOp::fadd,
      advance(b, base, element, isInside ? index : orFirst(b, *this, index)),
      scalar, LLVM::AtomicOrdering::monotonic, "device");
}

void Address::prefetch(Builder &b, CacheLevel into) const {
  std::optional<Span> span = Span::of(*this);
  if (!span)
    return;
  int64_t line = kernel::cacheLineBytes / bytesOf(element);
  for (int64_t k = 0; k < vector.count.range().max * std::abs(span->stride);
       k += line)
    prefetchLine(b, advance(b, base, element, emit(b, span->start + k)), into);
}

void codegen::prefetchLine(Builder &b, Value pointer, CacheLevel into) {
  LLVM::Prefetch::create(b, pointer, /*rw=*/0,
                         /*hint=*/into == CacheLevel::L1 ? 3 : 2, /*cache=*/1);
}

Value codegen::allocate(Builder &b, Type element, int64_t count) {
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(
      &b.getBlock()->getParent()->getParentOfType<LLVM::LLVMFuncOp>().front());
  return LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), element,
                                integer(b, count, b.getI64Type()),
                                kernel::cacheLineBytes);
}

// A bool has no size in registers, so its slots hold bytes.
Scratch::Scratch(ElementEmitter &elements, DType dtype, int64_t lanes,
                 int64_t slots)
    : elements(&elements), isBool(dtype == DType::Bool),
      element(elements.registerType(isBool ? DType::U8 : dtype)),
      slotLanes(lanes),
      alignment(std::min(lanes * bytesOf(element), kernel::cacheLineBytes)),
      base(allocate(elements.builder, element, lanes * slots)) {}

Value Scratch::pointerTo(const Scope &scope, const Expr &slot) const {
  Builder &b = elements->builder;
  Value number = scope.emit(slot, b.getI64Type());
  return advance(b, base, element,
                 b.createOrFold<arith::MulIOp>(
                     number, integer(b, slotLanes, number.getType())));
}

Value Scratch::load(const Scope &scope, const Expr &slot, int64_t lanes) const {
  Value loaded =
      LLVM::LoadOp::create(elements->builder, withLanes(element, lanes),
                           pointerTo(scope, slot), alignment);
  return isBool ? elements->fromStorage(loaded, DType::Bool) : loaded;
}

void Scratch::store(const Scope &scope, const Expr &slot, Value value) const {
  if (isBool)
    value = elements->toStorage(value, DType::Bool);
  LLVM::StoreOp::create(elements->builder, value, pointerTo(scope, slot),
                        alignment);
}

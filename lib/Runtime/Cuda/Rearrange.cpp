//===- Rearrange.cpp - Copies between any strides, on the GPU -------------===//
//
// Few calls need the kernel, so it is PTX that the driver compiles on demand.
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "thunderc/Runtime/Strided.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

using namespace thunderc;
using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

#define AXIS_PARAMETERS(k)                                                     \
  ", .param .u64 size" #k ", .param .u64 to" #k ", .param .u64 from" #k

// Takes the position along one axis out of %index, and moves both addresses.
#define AXIS_STEP(k)                                                           \
  "  ld.param.u64 %size, [size" #k "];\n"                                      \
  "  div.u64 %rest, %index, %size;\n"                                          \
  "  mul.lo.u64 %size, %size, %rest;\n"                                        \
  "  sub.u64 %index, %index, %size;\n"                                         \
  "  ld.param.u64 %step, [to" #k "];\n"                                        \
  "  mad.lo.u64 %to, %index, %step, %to;\n"                                    \
  "  ld.param.u64 %step, [from" #k "];\n"                                      \
  "  mad.lo.u64 %from, %index, %step, %from;\n"                                \
  "  mov.u64 %index, %rest;\n"                                                 \
  "  setp.eq.u64 %p, %rest, 0;\n"                                              \
  "  @%p bra found;\n"

#define MOVE(bytes, bits)                                                      \
  "  setp.eq.u64 %p, %size, " #bytes ";\n"                                     \
  "  @%p ld.global.u" #bits " %word, [%from];\n"                               \
  "  @%p xor.b64 %word, %word, %flip;\n"                                       \
  "  @%p st.global.u" #bits " [%to], %word;\n"

#define EACH_AXIS(text) text(0) text(1) text(2) text(3) text(4) text(5)

// clang-format off
/// Each thread moves one word, and flips some of its bits.
static constexpr char copierPtx[] = R"(
.version 7.1
.target sm_75
.address_size 64
.visible .entry rearrange(.param .u64 to, .param .u64 from, .param .u64 count,
    .param .u64 wordBytes, .param .u64 flip)" EACH_AXIS(AXIS_PARAMETERS) R"() {
  .reg .pred %p;
  .reg .b32 %block, %threads, %thread;
  .reg .b64 %index, %rest, %size, %step, %to, %from, %word, %flip;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, %threads, %index;
  ld.param.u64 %size, [count];
  setp.ge.u64 %p, %index, %size;
  @%p bra done;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
)" EACH_AXIS(AXIS_STEP) R"(
found:
  ld.param.u64 %size, [wordBytes];
  ld.param.u64 %flip, [flip];
)" MOVE(1, 8) MOVE(2, 16) MOVE(4, 32) MOVE(8, 64) R"(
done:
  ret;
}
)";
// clang-format on

static constexpr int kernelRank = 6, copierThreads = 256;

namespace {
/// Strides are in bytes.
struct Axis {
  int64_t size, to, from;
};

/// The kernel's parameters.
struct Move {
  char *to;
  const char *from;
  int64_t count, wordBytes;
  uint64_t flip;
  /// The innermost first.
  Axis axes[kernelRank];
};
} // namespace

/// `outer` are the axes that the kernel has no room for.
static void launchMove(Session &session, Move move,
                       std::span<const Axis> outer) {
  if (outer.empty()) {
    if (session.gpu.loadCopier(session.call, copierPtx, "rearrange"))
      session.launch(session.gpu.copier, (move.count - 1) / copierThreads + 1,
                     copierThreads, 0, &move, sizeof(move) / sizeof(uint64_t));
    return;
  }
  for (int64_t k = 0; k < outer[0].size && !session.call.status; ++k) {
    launchMove(session, move, outer.subspan(1));
    move.to += outer[0].to;
    move.from += outer[0].from;
  }
}

void Session::rearrange(const thunderc_tensor &to,
                        const thunderc_tensor &from) {
  auto bytes = static_cast<int64_t>(elementBytes(to.dtype));
  Move move{.to = firstElement(to), .from = firstElement(from), .count = 1};
  // An element that is wide, or is not aligned, is several words.
  move.wordBytes = int64_t{1}
                   << std::countr_zero(reinterpret_cast<uintptr_t>(move.to) |
                                       reinterpret_cast<uintptr_t>(move.from) |
                                       bytes | sizeof(uint64_t));

  // Sizes of 2 or more multiply to less than 2^63. The axes are sorted by their
  // stride in `to`, so that neighbouring threads write neighbouring words.
  Axis axes[64] = {{bytes / move.wordBytes, move.wordBytes, move.wordBytes}};
  int rank = 1;
  for (int dim = 0; dim < to.ndim; ++dim) {
    if (to.shape[dim] == 1)
      continue;
    Axis axis{to.shape[dim], strideOf(to, dim) * bytes,
              strideOf(from, dim) * bytes};
    int place = rank++;
    for (; place > 1 && std::abs(axes[place - 1].to) > std::abs(axis.to);
         --place)
      axes[place] = axes[place - 1];
    axes[place] = axis;
  }
  int joined = 1;
  for (const Axis &axis : std::span(axes + 1, rank - 1)) {
    Axis &last = axes[joined - 1];
    if (last.size == 1)
      last = axis;
    else if (axis.to == last.size * last.to &&
             axis.from == last.size * last.from)
      last.size *= axis.size;
    else
      axes[joined++] = axis;
  }

  int inner = std::min(joined, kernelRank);
  for (int k = 0; k < inner; ++k)
    move.count *= (move.axes[k] = axes[k]).size;
  launchMove(*this, move, {axes + inner, axes + joined});
}

void Session::flipSigns(const thunderc_tensor &tensor, uint32_t flags) {
  uintptr_t begin = 0, end = 0;
  findExtent(tensor, begin, end);
  auto bytes = static_cast<int64_t>(elementBytes(tensor.dtype));
  bool isComplex = tensor.dtype.code == THUNDERC_DTYPE_COMPLEX;
  bool flipsReal = flags & THUNDERC_NEGATED,
       flipsImaginary =
           isComplex && flipsReal != ((flags & THUNDERC_CONJUGATED) != 0);
  if (!flipsReal && !flipsImaginary)
    return;
  int64_t wordBytes = isComplex ? bytes / 2 : bytes,
          step = flipsReal && flipsImaginary ? wordBytes : bytes,
          count = static_cast<int64_t>(end - begin) / step;
  char *first = firstElement(tensor) + (flipsReal ? 0 : wordBytes);
  launchMove(*this,
             {.to = first,
              .from = first,
              .count = count,
              .wordBytes = wordBytes,
              .flip = uint64_t{1} << (8 * wordBytes - 1),
              .axes = {{count, step, step}}},
             {});
}

//===- Fourier.cpp - The operators of torch.fft ---------------------------===//

#include "Operations/Along.h"
#include "Operations/Signals/Transforms.h"

namespace thunderc::importer {
namespace {

/// ATen's codes for what a transform of n points is divided by.
enum Divisor : uint8_t { One, RootOfN, N };

/// Which side is real, and so has only half a spectrum on the other.
enum class RealSide : uint8_t { Neither, Input, Output };

struct Transform {
  RealSide realSide;
  bool forward;

  /// `lengths` are the signal's along `dims`; the input is cut or padded to
  /// fit.
  Tensor operator()(Tensor x, Ints dims, Exprs lengths, int64_t divisor) const;
};

/// Whether vectors can run along the dimensions after `dim`. Then the transform
/// needs no transposes.
bool suitsColumns(const Tensor &x, int64_t dim, const Expr &length) {
  constexpr int64_t minColumns = 8;
  return x.is(Complexes) && length.isConstant() && length == x.size(dim) &&
         product(x.shape().drop_front(dim + 1)).hint() >= minColumns;
}

Tensor Transform::operator()(Tensor x, Ints dims, Exprs lengths,
                             int64_t divisor) const {
  requireKind(x.dtype(), realSide == RealSide::Input ? Ordered : AnyKind);
  require(!isHalf(x.dtype()), "not implemented for dtype {0}", x.dtype());
  require(divisor >= One && divisor <= N, "invalid normalization {0}", divisor);
  require(x.rank() > 0 || dims.empty(), "a 0-d tensor has no dimensions");
  require(!dims.empty() || realSide == RealSide::Neither,
          "at least one dimension must be transformed");
  dims = wrapDims(dims, x.rank());
  bool staysReal = realSide != RealSide::Output && !dims.empty();
  x = x.to(promoteTypes(x.dtype(), staysReal ? DType::F32 : DType::C64));
  // A real input's dimension goes first, which halves the work for the others.
  if (realSide == RealSide::Input) {
    std::ranges::reverse(dims);
    std::ranges::reverse(lengths);
  }
  int64_t realDim = realSide == RealSide::Input    ? dims.front()
                    : realSide == RealSide::Output ? dims.back()
                                                   : -1;
  for (auto [dim, length] : llvm::zip_equal(dims, lengths)) {
    require(demandLess(0, length), "invalid number of data points ({0})",
            length);
    RealSide side = dim == realDim ? realSide : RealSide::Neither;
    if (side == RealSide::Neither && suitsColumns(x, dim, length)) {
      x = transformColumns(
              x.reshape({product(x.shape().take_front(dim)), length,
                         product(x.shape().drop_front(dim + 1))}),
              forward)
              .reshape(x.shape());
      continue;
    }
    x = x.transpose(dim, -1);
    x = side == RealSide::Output  ? transformToReal(x, length, forward)
        : side == RealSide::Input ? transformReal(fitted(x, length), forward)
                                  : transformWhole(fitted(x, length), forward);
    x = x.transpose(dim, -1);
  }
  if (divisor == One)
    return x;
  Tensor count = Tensor(product(lengths)).to(DType::F64);
  return x * (1 / (divisor == N ? count : sqrt(count))).item();
}

/// The functions of torch.fft, where a length of -1 is the input's own.
Tensor transformByOptions(Transform transform, const Tensor &x,
                          std::optional<Exprs> given, std::optional<Ints> named,
                          std::optional<StringRef> norm) {
  Ints dims =
      named.value_or(dimRange(given ? -std::ssize(*given) : -x.rank(), 0));
  Exprs lengths = given.value_or(Exprs(dims.size(), -1));
  require(lengths.size() == dims.size(),
          "dim {0} and shape {1} must have the same length", dims, lengths);
  for (auto [dim, length] : llvm::zip_equal(dims, lengths))
    if (length == -1)
      length = transform.realSide == RealSide::Output && dim == dims.back()
                   ? (x.size(dim) - 1) * 2
                   : x.size(dim);
  StringRef scaled = norm.value_or("backward");
  require(llvm::is_contained({"forward", "backward", "ortho"}, scaled),
          "invalid normalization mode '{0}'", scaled);
  return transform(x, dims, lengths,
                   scaled == "ortho"                            ? RootOfN
                   : (scaled == "forward") == transform.forward ? N
                                                                : One);
}

void addFrequencies(Table &table) {
  auto add = [&](StringRef schema, bool half) {
    table.add(schema, [=](Expr n, double spacing, MaybeDType dtype) {
      Tensor k = positions(half ? halfSpectrum(n) : n, 0);
      k = half ? k : where(k < floorDiv(n + 1, 2), k, k - n);
      return (k.to(DType::F64) / (Tensor(n) * spacing))
          .to(dtype.value_or(defaultDType()));
    });
  };
#define OPERANDS                                                               \
  "(int n, float d=1.0, *, ScalarType? dtype=None, Layout? layout=None, "      \
  "Device? device=None, bool? pin_memory=None)"
  add("aten.fft_fftfreq" OPERANDS, /*half=*/false);
  add("aten.fft_rfftfreq" OPERANDS, /*half=*/true);
#undef OPERANDS
}

void addKernels(Table &table) {
  auto complexToComplex = [](Tensor x, Ints dims, int64_t divisor,
                             bool forward) {
    requireKind(x.dtype(), Complexes);
    return Transform{RealSide::Neither, forward}(x, dims, sizesAlong(x, dims),
                                                 divisor);
  };
  auto realToComplex = [](Tensor x, Ints dims, int64_t divisor, bool half) {
    requireKind(x.dtype(), Floats);
    return Transform{half ? RealSide::Input : RealSide::Neither,
                     true}(x, dims, sizesAlong(x, dims), divisor);
  };
  auto complexToReal = [](Tensor x, Ints dims, int64_t divisor, Expr last) {
    requireKind(x.dtype(), Complexes);
    Exprs lengths = sizesAlong(x, dims);
    if (!lengths.empty())
      lengths.back() = last;
    return Transform{RealSide::Output, false}(x, dims, lengths, divisor);
  };
  auto add = [&](StringRef aten, StringRef prim, auto body) {
    table.add(aten, body);
    table.add(prim, [=](Tensor x, Ints dims, int64_t option) {
      return body(x, dims, One, option);
    });
  };
#define SCHEMAS(NAME, OPTION)                                                  \
  "aten._fft_" NAME "(Tensor self, int[] dim, int normalization, " OPTION ")", \
      "prims.fft_" NAME "(Tensor self, *, int[] dim, " OPTION ")"
  add(SCHEMAS("c2c", "bool forward"), complexToComplex);
  add(SCHEMAS("r2c", "bool onesided"), realToComplex);
  add(SCHEMAS("c2r", "SymInt last_dim_size"), complexToReal);
#undef SCHEMAS
}

void addFunctions(Table &table) {
  auto add = [&](Transform transform, StringRef one, StringRef two,
                 StringRef any) {
    for (StringRef schema : {one, two, any})
      table.add(schema,
                [=](Tensor x, std::optional<Exprs> lengths,
                    std::optional<Ints> dims, std::optional<StringRef> norm) {
                  return transformByOptions(transform, x, lengths, dims, norm);
                });
  };
#define SCHEMA(NAME, OPTIONS)                                                  \
  "aten.fft_" NAME "(Tensor self, SymInt[1]? " OPTIONS ", str? norm=None)"
#define SCHEMAS(NAME)                                                          \
  SCHEMA(NAME, "n=None, int[1] dim=-1"),                                       \
      SCHEMA(NAME "2", "s=None, int[1] dim=[-2,-1]"),                          \
      SCHEMA(NAME "n", "s=None, int[1]? dim=None")
  add({RealSide::Neither, true}, SCHEMAS("fft"));
  add({RealSide::Neither, false}, SCHEMAS("ifft"));
  add({RealSide::Input, true}, SCHEMAS("rfft"));
  add({RealSide::Input, false}, SCHEMAS("ihfft"));
  add({RealSide::Output, true}, SCHEMAS("hfft"));
  add({RealSide::Output, false}, SCHEMAS("irfft"));
#undef SCHEMAS
#undef SCHEMA
}

} // namespace

void addFourier(Table &table) {
  addKernels(table);
  addFunctions(table);
  addFrequencies(table);
  auto shift = [&](StringRef schema, int64_t direction) {
    table.laidOut(schema, [=](Tensor x, std::optional<Ints> named) {
      Ints dims = named.value_or(dimRange(0, x.rank()));
      Exprs shifts = sizesAlong(x, dims);
      for (Expr &size : shifts)
        size = floorDiv(size, 2) * direction;
      return call("aten.roll", {x, shifts, dims});
    });
  };
  shift("aten.fft_fftshift(Tensor self, int[1]? dim=None)", 1);
  shift("aten.fft_ifftshift(Tensor self, int[1]? dim=None)", -1);
}

} // namespace thunderc::importer

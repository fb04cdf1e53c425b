//===- Fourier.cpp - Discrete Fourier transforms --------------------------===//

#include "Operations/Along.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {
namespace {

/// Up to this length, a transform is one product with a matrix.
constexpr int64_t maxDirectLength = 32;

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

/// Element (j, k) is the n-th root of unity to the power j * k.
Tensor rootsOfUnity(Exprs shape, int64_t n, DType dtype, bool forward) {
  Tensor angles =
      positions(Expr(n), 0).to(DType::F64) *
      ((forward ? -2 : 2) * std::numbers::pi / static_cast<double>(n));
  Tensor powers = apply(Function::Remainder,
                        {positions(shape, 0) * positions(shape, 1), n});
  return builder().gather(makeComplex(cos(angles), sin(angles)).to(dtype),
                          shape, powers.value());
}

/// Along the last dimension, by Cooley and Tukey's splitting of its length.
Tensor transformRows(const Tensor &x, bool forward) {
  int64_t n = Object(x.size(-1)).as<int64_t>();
  auto rows = n > maxDirectLength ? static_cast<int64_t>(std::sqrt(n)) : 1;
  while (n % rows != 0)
    --rows;
  Exprs shape(x.shape());
  DType complex = promoteTypes(x.dtype(), DType::C64);
  if (rows == 1) {
    shape.push_back(n);
    Tensor roots = rootsOfUnity({n, n}, n, complex, forward);
    auto times = [&](const Tensor &matrix) -> Tensor {
      return builder().dot(x.unsqueeze(-2).expand(shape), matrix.expand(shape),
                           x.rank());
    };
    return x.is(Complexes)
               ? times(roots)
               : makeComplex(times(real(roots)), times(imag(roots)));
  }
  shape.back() = rows;
  shape.push_back(n / rows);
  Tensor columns = transformRows(x.reshape(shape).transpose(-2, -1), forward)
                       .transpose(-2, -1);
  return transformRows(columns *
                           rootsOfUnity({rows, n / rows}, n, complex, forward),
                       forward)
      .transpose(-2, -1)
      .reshape(x.shape());
}

Expr halfSpectrum(const Expr &length) { return floorDiv(length, 2) + 1; }

Tensor fitted(const Tensor &x, const Expr &length) {
  return call("aten.constant_pad_nd", {x, Exprs{0, length - x.size(-1)}})
      .as<Tensor>();
}

/// A real signal's spectrum continues as the conjugate of its mirror image.
Tensor wholeSpectrum(const Tensor &half, const Expr &length) {
  Tensor x = fitted(half, halfSpectrum(length));
  Tensor mirrored = x.slice(-1, 1, length - x.size(-1) + 1);
  return cat({x, conj(builder().flip(mirrored, x.rank() - 1))}, -1);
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
  for (auto [dim, length] : llvm::zip_equal(dims, lengths)) {
    require(demandLess(0, length), "invalid number of data points ({0})",
            length);
    RealSide side = dim == dims.back() ? realSide : RealSide::Neither;
    x = x.transpose(dim, -1);
    x = transformRows(side == RealSide::Output ? wholeSpectrum(x, length)
                                               : fitted(x, length),
                      forward);
    if (side == RealSide::Input)
      x = x.slice(-1, 0, halfSpectrum(length));
    x = (side == RealSide::Output ? real(x) : x).transpose(dim, -1);
  }
  if (divisor == One)
    return x;
  auto count = static_cast<double>(Object(product(lengths)).as<int64_t>());
  return x * (1 / (divisor == N ? count : std::sqrt(count)));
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

/// The spectra of overlapping frames, with frequencies before frames.
Tensor shortTimeTransform(Tensor x, int64_t length, MaybeInt hop,
                          MaybeInt width, std::optional<Tensor> window,
                          bool normalized, std::optional<bool> half,
                          std::optional<bool> complex,
                          std::optional<bool> aligned) {
  require(aligned != true, "align_to_window is not supported");
  requireKind(x.dtype(), Inexact);
  Expr size = width.value_or(length);
  require((x.rank() == 1 || x.rank() == 2) &&
              provablyIndexes(size - 1, length) &&
              (!window || window->shape() == ArrayRef(size)),
          "expected a 1-d or 2-d signal and a window of win_length = {0} <= "
          "n_fft = {1} elements, but the signal has shape {2}",
          size, length, x.shape());
  Expr margin = length - size, before = floorDiv(margin, 2);
  Tensor frames =
      call("aten.unfold", {x, -1, length, hop.value_or(length / 4)})
          .as<Tensor>() *
      call("aten.constant_pad_nd", {window.value_or(full(size, 1, x.dtype())),
                                    Exprs{before, margin - before}})
          .as<Tensor>();
  require(complex || frames.is(Complexes),
          "a real signal needs the argument return_complex");
  Transform transform{half.value_or(frames.is(Floats)) ? RealSide::Input
                                                       : RealSide::Neither,
                      true};
  Tensor spectra = contiguousCopy(transform(frames, {-1}, {length},
                                            normalized ? RootOfN : One))
                       .transpose(-2, -1);
  return complex.value_or(true)
             ? spectra
             : call("aten.view_as_real", {spectra}).as<Tensor>();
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
  table.laidOut(
      "aten.stft(Tensor self, int n_fft, int? hop_length=None, int? "
      "win_length=None, Tensor? window=None, bool normalized=False, bool? "
      "onesided=None, bool? return_complex=None, bool? align_to_window=None)",
      shortTimeTransform);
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

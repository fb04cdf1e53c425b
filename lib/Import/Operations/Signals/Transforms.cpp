//===- Transforms.cpp - Fast Fourier transforms ---------------------------===//

#include "Operations/Signals/Transforms.h"
#include "Operations/Along.h"
#include "Values/Loops.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {

/// Up to this length, a transform is one product with a matrix.
static constexpr int64_t maxDirectLength = 32;
/// So it is for a prime length up to this, beyond which chirps are faster.
static constexpr int64_t maxDirectPrime = 256;

/// The n-th root of unity to each of `powers`, which are below n.
static Tensor rootsOfUnity(const Tensor &powers, const Expr &n, DType dtype,
                           bool forward) {
  Tensor angles =
      powers.to(DType::F64) *
      ((forward ? -2 : 2) * std::numbers::pi / Tensor(n).to(DType::F64));
  return makeComplex(cos(angles), sin(angles)).to(dtype);
}

/// Element (j, k) is the n-th root of unity to the power j * k.
static Tensor matrixOfRoots(Exprs shape, int64_t n, DType dtype, bool forward) {
  Tensor powers = apply(Function::Remainder,
                        {positions(shape, 0) * positions(shape, 1), n});
  return builder().gather(
      rootsOfUnity(positions(Expr(n), 0), n, dtype, forward), shape,
      powers.value());
}

/// The circular convolution of each row with the last, whose length is 2 to the
/// power `stages`. Pease's radix-2 transform pairs the same places at every
/// stage, so it is a loop. It leaves the spectrum in bit-reversed order, which
/// the inverse, with the stages undone one by one, takes as it is.
static Tensor convolveInLoops(const Tensor &rows, const Expr &half,
                              const Expr &stages) {
  Tensor k = positions(half, 0);
  Tensor roots = rootsOfUnity(k, 2 * half, rows.dtype(), true);
  auto twiddles = [&](const Tensor &stage) {
    return selectAlong(roots, 0, k >> stage << stage);
  };
  Tensor spectra =
      repeat(stages, rows, [&](const Tensor &stage, ArrayRef<Tensor> x) {
        Tensor a = x[0].slice(1, 0, half), b = x[0].slice(1, half, 2 * half);
        return Tensors{cat({(a + b).unsqueeze(2),
                            ((a - b) * twiddles(stage)).unsqueeze(2)},
                           2)
                           .reshape(rows.shape())};
      })[0];
  Expr last = rows.size(0) - 1;
  return repeat(stages, spectra.slice(0, 0, last) * spectra.select(0, last),
                [&](const Tensor &step, ArrayRef<Tensor> x) {
                  Tensor pairs = x[0].reshape({last, half, 2});
                  Tensor a = pairs.select(2, 0),
                         b = pairs.select(2, 1) *
                             conj(twiddles(stages - 1 - step));
                  return Tensors{cat({a + b, a - b}, 1)};
                })[0];
}

static Tensor transformRows(const Tensor &x, bool forward);

/// Bluestein's transform, for any length. As 2jk = j^2 + k^2 - (k - j)^2, it is
/// a convolution with a chirp, which can be padded to a power of two.
static Tensor transformByChirps(const Tensor &x, bool forward) {
  Expr n = x.size(-1), batch = product(x.shape().drop_back());
  DType complex = promoteTypes(x.dtype(), DType::C64);
  constexpr int64_t mostBits = 31;
  require(demandAtMost(n, int64_t{1} << mostBits),
          "a transform of {0} points is too long", n);
  Expr bits, half;
  if (std::optional<int64_t> known = n.asConstant()) {
    half = static_cast<int64_t>(llvm::PowerOf2Ceil(*known));
  } else {
    Tensor count =
        sum(((1 << positions(Expr(mostBits), 0)) < n).to(DType::I64), 0);
    bits = sizeFromData(count, {0, mostBits});
    half = sizeFromData(1 << count, {1, int64_t{1} << mostBits});
  }
  Expr length = 2 * half;
  Tensor j = positions(n, 0), k = positions(length, 0);
  Tensor chirp = rootsOfUnity(apply(Function::Remainder, {j * j, 2 * n}), 2 * n,
                              complex, forward);
  // A gather clamps its indices, and what lies beyond n - 1 is never used.
  Tensor filter = conj(selectAlong(chirp, 0, minimum(k, length - k))) *
                  (1 / Tensor(length).to(real(chirp).dtype()));
  Tensor signal =
      where(k < n, selectAlong(x.reshape({batch, n}) * chirp, 1, k), 0);
  Tensor convolved =
      n.isConstant() ? transformRows(transformRows(signal, true) *
                                         transformRows(filter, true),
                                     false)
                     : convolveInLoops(cat({signal, filter.unsqueeze(0)}, 0),
                                       half, bits + 1);
  return (selectAlong(convolved, 1, j) * chirp).reshape(x.shape());
}

/// `x` times the n-th root of unity to the power k. Quarter turns are free.
static Tensor turned(const Tensor &x, int64_t k, int64_t n, bool forward) {
  k = (forward ? n - k % n : k) % n;
  if (k == 0)
    return x;
  if (4 * k % n != 0)
    return x * std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(k) /
                                   static_cast<double>(n));
  return 2 * k == n   ? -x
         : 4 * k == n ? makeComplex(-imag(x), real(x))
                      : makeComplex(imag(x), -real(x));
}

/// The transform of a few points, spelled out.
static Tensors butterfly(ArrayRef<Tensor> x, bool forward) {
  int64_t n = std::ssize(x);
  Tensors spectrum(n, x.front());
  if (n % 2 != 0) {
    for (int64_t k : dimRange(0, n))
      for (int64_t j : dimRange(1, n))
        spectrum[k] = spectrum[k] + turned(x[j], j * k, n, forward);
    return spectrum;
  }
  std::array<Tensors, 2> halves;
  for (int64_t j : dimRange(0, n))
    halves[j % 2].push_back(x[j]);
  Tensors even = butterfly(halves[0], forward),
          odd = butterfly(halves[1], forward);
  for (int64_t k : dimRange(0, n / 2)) {
    Tensor term = turned(odd[k], k, n, forward);
    spectrum[k] = even[k] + term;
    spectrum[k + n / 2] = even[k] - term;
  }
  return spectrum;
}

Tensor transformColumns(const Tensor &x, bool forward,
                        const MaybeTensor &factors) {
  int64_t n = Object(x.size(1)).as<int64_t>();
  static constexpr int64_t radices[] = {8, 4, 2, 3, 5, 1};
  int64_t radix =
      n == 16 ? 4
              : *llvm::find_if(radices, [&](int64_t r) { return n % r == 0; });
  if (radix == 1) {
    Tensor spectra =
        transformRows(x.transpose(1, -1), forward).transpose(1, -1);
    return factors ? spectra * factors->reshape(x.shape().drop_front())
                   : spectra;
  }
  int64_t rest = n / radix;
  Tensors parts = butterfly(
      llvm::map_to_vector(
          dimRange(0, radix),
          [&](int64_t j) { return x.slice(1, j * rest, (j + 1) * rest); }),
      forward);
  Tensor roots =
      padRank(matrixOfRoots({radix, rest}, n, x.dtype(), forward), x.rank());
  for (auto [k, part] : llvm::enumerate(parts)) {
    auto number = static_cast<int64_t>(k);
    if (rest == 1 && factors)
      part = part * factors->reshape(x.shape().drop_front()).select(0, number);
    else if (rest != 1 && k != 0)
      part = part * roots.select(0, number);
    part = part.unsqueeze(2);
  }
  Tensor stage = cat(parts, 2);
  return (rest == 1 ? stage : transformColumns(stage, forward, factors))
      .reshape(x.shape());
}

/// Along the last dimension, by Cooley and Tukey's splitting of its length.
static Tensor transformRows(const Tensor &x, bool forward) {
  if (!x.size(-1).isConstant())
    return transformByChirps(x, forward);
  int64_t n = Object(x.size(-1)).as<int64_t>();
  auto rows = n > maxDirectLength ? static_cast<int64_t>(std::sqrt(n)) : 1;
  while (n % rows != 0)
    --rows;
  if (rows == 1 && n > maxDirectPrime)
    return transformByChirps(x, forward);
  Exprs shape(x.shape());
  DType complex = promoteTypes(x.dtype(), DType::C64);
  if (rows == 1) {
    shape.push_back(n);
    Tensor roots = matrixOfRoots({n, n}, n, complex, forward);
    auto times = [&](const Tensor &matrix) -> Tensor {
      return builder().dot(x.unsqueeze(-2).expand(shape), matrix.expand(shape),
                           x.rank());
    };
    return x.is(Complexes)
               ? times(roots)
               : makeComplex(times(real(roots)), times(imag(roots)));
  }
  Tensor matrices =
      x.to(complex).reshape({product(x.shape().drop_back()), rows, n / rows});
  matrices = transformColumns(
      matrices, forward, matrixOfRoots({rows, n / rows}, n, complex, forward));
  return transformColumns(matrices.transpose(1, 2), forward).reshape(x.shape());
}

/// A real signal's spectrum continues as the conjugate of its mirror image.
static Tensor wholeSpectrum(const Tensor &half, const Expr &length) {
  Tensor x = fitted(half, halfSpectrum(length));
  Tensor mirrored = x.slice(-1, 1, length - x.size(-1) + 1);
  return cat({x, conj(builder().flip(mirrored, x.rank() - 1))}, -1);
}

/// Then a real signal is taken as a complex one of half the length.
static bool isHalved(const Expr &length) {
  return length.isConstant() && length.hint() > 2 * maxDirectLength &&
         length.hint() % 2 == 0;
}

/// Converts between the spectra of those two, with a factor of 2. Both have
/// their half of the length, and one more.
static Tensor mixWithMirror(const Tensor &x, bool forward, bool toReal) {
  Tensor mirrored = conj(builder().flip(x, x.rank() - 1));
  Tensor roots = rootsOfUnity(positions(x.size(-1), 0), 2 * (x.size(-1) - 1),
                              x.dtype(), forward);
  return x + mirrored +
         turned(roots, 1, 4, /*forward=*/!toReal) * (x - mirrored);
}

/// The first bin of a real signal's spectrum is real, as is the middle one. A
/// rounding error there would turn a phase of pi into -pi.
static Tensor withRealEnds(const Tensor &re, const Tensor &im, const Expr &n) {
  Tensor k = positions(re.size(-1), 0);
  Expr middle = floorDiv(n, 2) * (1 - mod(n, 2));
  return makeComplex(re, where((k == 0) | (k == middle), 0, im));
}

Tensor transformWhole(const Tensor &x, bool forward) {
  Tensor z = transformRows(x, forward);
  return x.is(Complexes) ? z : withRealEnds(real(z), imag(z), x.size(-1));
}

Tensor transformReal(const Tensor &x, bool forward) {
  Expr n = x.size(-1);
  if (!isHalved(n))
    return transformWhole(x, forward).slice(-1, 0, halfSpectrum(n));
  Tensor z = transformRows(
      makeComplex(x.slice(-1, 0, n, 2), x.slice(-1, 1, n, 2)), forward);
  z = mixWithMirror(cat({z, z.slice(-1, 0, 1)}, -1), forward, /*toReal=*/false);
  return withRealEnds(real(z) * 0.5, imag(z) * 0.5, n);
}

Tensor transformToReal(const Tensor &half, const Expr &n, bool forward) {
  if (!isHalved(n))
    return real(transformRows(wholeSpectrum(half, n), forward));
  Expr last = floorDiv(n, 2);
  Tensor x = fitted(half, last + 1);
  x = withRealEnds(real(x), imag(x), n);
  Tensor z = transformRows(
      mixWithMirror(x, forward, /*toReal=*/true).slice(-1, 0, last), forward);
  return cat({real(z).unsqueeze(-1), imag(z).unsqueeze(-1)}, -1)
      .reshape(replaced(x.shape(), x.rank() - 1, n));
}

} // namespace thunderc::importer

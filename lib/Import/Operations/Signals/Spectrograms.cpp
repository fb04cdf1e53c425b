//===- Spectrograms.cpp - Short-time Fourier transforms -------------------===//

#include "Operations/Along.h"

namespace thunderc::importer {

using MaybeFlag = std::optional<bool>;

static Tensor padded(const Tensor &x, const Expr &before, const Expr &after) {
  return call("aten.constant_pad_nd", {x, Exprs{before, after}}).as<Tensor>();
}

/// Puts zeros around a window, or a signal, with the odd one at the end.
static Tensor centred(const Tensor &x, const Expr &margin) {
  return padded(x, floorDiv(margin, 2), ceilDiv(margin, 2));
}

/// The window, as long as a frame.
static Tensor frameWindow(const MaybeTensor &window, const Expr &width,
                          int64_t length, DType dtype) {
  require(provablyIndexes(width - 1, length) &&
              (!window || demandEqual(window->shape(), ArrayRef(width))),
          "expected a window of win_length = {0} elements, with 0 < win_length "
          "<= n_fft = {1}",
          width, length);
  return centred(window.value_or(full(width, 1, dtype)), length - width);
}

static Tensor transformFrames(StringRef name, const Tensor &x, int64_t length,
                              bool normalized) {
  return call(name, {x, length},
              {{"norm", StringRef(normalized ? "ortho" : "backward")}})
      .as<Tensor>();
}

/// The spectra of overlapping frames, with frequencies before frames.
static Tensor analyse(Tensor x, int64_t length, MaybeInt hop, MaybeInt width,
                      MaybeTensor window, bool normalized, MaybeFlag half,
                      MaybeFlag complex, MaybeFlag aligned) {
  requireKind(x.dtype(), Inexact);
  require(x.rank() == 1 || x.rank() == 2,
          "expected a 1-d or 2-d signal, but got shape {0}", x.shape());
  Tensor weights =
      frameWindow(window, width.value_or(length), length, x.dtype());
  if (aligned == true)
    x = centred(x, length - width.value_or(length));
  Tensor frames = call("aten.unfold", {x, -1, length, hop.value_or(length / 4)})
                      .as<Tensor>() *
                  weights;
  require(complex || frames.is(Complexes),
          "a real signal needs the argument return_complex");
  Tensor spectra =
      transformFrames(half.value_or(frames.is(Floats)) ? "aten.fft_rfft"
                                                       : "aten.fft_fft",
                      frames, length, normalized)
          .transpose(-2, -1);
  return complex.value_or(true)
             ? spectra
             : call("aten.view_as_real", {spectra}).as<Tensor>();
}

/// Adds up [..., frame, sample], where each frame starts `hop` after the last.
/// Gives `count` samples from `start`, each of which gathers its own terms.
static Tensor overlapAdd(const Tensor &frames, int64_t hop, const Expr &start,
                         const Expr &count) {
  Exprs shape(frames.shape().drop_back(2));
  SmallVector<Value> indices;
  int64_t batchRank = std::ssize(shape);
  Exprs terms{count, ceilDiv(frames.size(-1), hop)};
  llvm::append_range(shape, terms);
  for (int64_t dim : dimRange(0, batchRank))
    indices.push_back(positions(shape, dim));
  Expr time = Expr::axis(0, count) + start;
  Tensor frame =
      Tensor(builder().iota(terms, floorDiv(time, hop))) - positions(terms, 1);
  Tensor sample = Tensor(builder().iota(terms, time)) - frame * hop;
  indices.append({frame.expand(shape), sample.expand(shape)});
  return sum(where((frame >= 0) & (frame < frames.size(-2)) &
                       (sample < frames.size(-1)),
                   builder().gather(frames, shape, indices), 0),
             -1);
}

static Tensor synthesise(Tensor spectra, int64_t length, MaybeInt givenHop,
                         MaybeInt givenWidth, MaybeTensor window, bool center,
                         bool normalized, MaybeFlag givenHalf,
                         std::optional<Expr> wanted, bool complex) {
  requireKind(spectra.dtype(), Complexes);
  require((spectra.rank() == 2 || spectra.rank() == 3) &&
              demandElements(spectra.shape()),
          "expected a 2-d or 3-d spectrogram that is not empty, but got shape "
          "{0}",
          spectra.shape());
  bool half = givenHalf.value_or(spectra.size(-2) != length);
  int64_t frequencies = half ? length / 2 + 1 : length;
  require(demandEqual(spectra.size(-2), frequencies),
          "expected {0} frequencies for n_fft = {1}, but got shape {2}",
          frequencies, length, spectra.shape());
  int64_t hop = givenHop.value_or(length / 4),
          width = givenWidth.value_or(length);
  require(hop > 0 && hop <= width,
          "expected 0 < hop_length <= win_length, but got {0} and {1}", hop,
          width);
  Tensor weights = frameWindow(window, width, length, real(spectra).dtype());
  require(complex ? !half : !weights.is(Complexes),
          "a complex signal cannot be onesided, and a complex window needs "
          "return_complex");
  Tensor frames =
      transformFrames(complex ? "aten.fft_ifft" : "aten.fft_irfft",
                      spectra.transpose(-2, -1), length, normalized);

  Expr whole = length + hop * (frames.size(-2) - 1);
  Expr start = center ? length / 2 : 0;
  Expr total = wanted.value_or(whole - 2 * start),
       count = min(total, whole - start);
  require(demandLess(0, count), "the signal would have {0} samples", count);
  Tensor envelope =
      overlapAdd((weights * weights).expand(frames.shape().take_back(2)), hop,
                 start, count);
  builder().check(~(abs(envelope) < 1e-11), FailureKind::Assertion,
                  "istft: the overlapping windows add up to zero somewhere");
  return padded(overlapAdd(frames * weights, hop, start, count) / envelope, 0,
                total - count);
}

void addSpectrograms(Table &table) {
#define FRAMES                                                                 \
  "(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "      \
  "Tensor? window=None, "
#define OPTIONS                                                                \
  "bool normalized=False, bool? onesided=None, bool? return_complex=None, "    \
  "bool? align_to_window=None)"
  table.laidOut("aten.stft" FRAMES OPTIONS, analyse);
  table.laidOut(
      "aten.stft.center|torch.stft" FRAMES
      "bool center=True, str pad_mode='reflect', " OPTIONS,
      [](Tensor x, int64_t length, MaybeInt hop, MaybeInt width,
         MaybeTensor window, bool center, StringRef mode, bool normalized,
         MaybeFlag half, MaybeFlag complex, MaybeFlag aligned) {
        require(!center || !aligned,
                "align_to_window may be set only when center is False");
        if (center)
          x = call("aten.pad",
                   {x.unsqueeze(0), Exprs{length / 2, length / 2}, mode})
                  .as<Tensor>()
                  .squeeze(0);
        return analyse(x, length, hop, width, window, normalized, half, complex,
                       aligned);
      });
  table.add("aten.istft" FRAMES
            "bool center=True, bool normalized=False, bool? onesided=None, "
            "int? length=None, bool return_complex=False)",
            synthesise);
#undef OPTIONS
#undef FRAMES
}

} // namespace thunderc::importer

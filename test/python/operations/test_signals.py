"""Bytes of images, long and symbolic Fourier transforms, spectrograms and recurrent loops, against eager."""

from functools import partial

import pytest
import thunderc
import torch
from torch import fft, nn, randn
from torch.export import Dim
from torch.nn.functional import interpolate
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("fresh_model")
ANY = Dim.DYNAMIC
# The mode, antialias and align_corners.
FILTERS = [
    ("bilinear", False, False),
    ("bilinear", True, False),
    ("bicubic", False, False),
    ("bicubic", False, True),
    ("bicubic", True, False),
]
if hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"):
    FILTERS.append(("lanczos", True, False))


def pixels(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


@pytest.mark.parametrize(("mode", "antialias", "corners"), FILTERS)
def test_bytes_are_resized_exactly(mode, antialias, corners):
    def resize(x, model):
        return interpolate(x, model.shape, mode=mode, antialias=antialias, align_corners=corners)

    examples = pixels(1, 3, 20, 30), torch.empty(9, 11)
    compiled = thunderc.compile(resize, examples, dynamic_shapes=({2: ANY, 3: ANY}, {0: ANY, 1: ANY}))
    sizes = [[30, 40, 30, 17], [2, 3, 50, 64], [375, 500, 224, 224], [33, 45, 48, 112], [150, 99, 2, 3]]
    for size in sizes + torch.randint(2, 130, (40, 4)).tolist():
        arguments = pixels(1, 3, *size[:2]), torch.empty(size[2:])
        assert_close(compiled(*arguments), resize(*arguments), msg=lambda text, size=size: f"{size}: {text}")


def test_factors_and_layouts():
    def resize(x):
        return [
            interpolate(each, scale_factor=(1.05, 0.7), mode=mode, antialias=antialias)
            for each, mode, antialias in [(x, "bicubic", False), (x / 1, "bilinear", True)]
        ]

    x = pixels(2, 9, 31, 5).permute(0, 3, 1, 2)
    assert_close(thunderc.compile(resize, (x,))(x), resize(x), check_stride=True)


@pytest.mark.parametrize(
    ("transform", "dtype"),
    [
        (fft.fft, torch.complex128),
        (partial(fft.rfft, norm="ortho"), torch.float32),
        (fft.irfft2, torch.complex64),
    ],
)
def test_transforms_of_any_length(transform, dtype):
    compiled = thunderc.compile(
        lambda x: transform(x), (randn(3, 10, dtype=dtype),), dynamic_shapes=({0: ANY, 1: ANY},)
    )
    for shape in [(2, 3), (3, 4), (5, 17), (2, 1024), (2, 50021)]:
        x = randn(shape, dtype=dtype)
        expected = transform(x.to(torch.promote_types(dtype, torch.float64)))
        error = (compiled(x) - expected).norm() / expected.norm()
        assert error < 10 * torch.finfo(dtype).eps, shape


@pytest.mark.parametrize("length", [36, 66, 128, 210, 400, 2048, 11 * 64])
def test_fast_transforms(length):
    def transform(x, z):
        names = [("fft", z), ("ifft", x), ("rfft", x), ("ihfft", x), ("irfft", z), ("hfft", z)]
        return [getattr(fft, name)(signal, length, norm="ortho") for name, signal in names]

    arguments = randn(3, length), randn(3, length, dtype=torch.complex64)
    assert_close(thunderc.compile(transform, arguments)(*arguments), transform(*arguments))


def test_lengths_with_a_large_prime_factor():
    def transform(x):
        return fft.rfft(x, norm="ortho"), fft.ifft(x, 2 * 257, norm="ortho")

    x = randn(2, 4001)
    assert_close(thunderc.compile(transform, (x,))(x), transform(x))


@pytest.mark.parametrize(
    "options",
    [{}, {"length": 90, "normalized": True}, {"center": False}, {"onesided": False, "return_complex": True}],
)
def test_inverse_spectrograms(options):
    def invert(spectra, window):
        return torch.istft(spectra, 16, 5, 16, window, **options)

    def arguments(frames):
        return randn(2, 9 if options.get("onesided", True) else 16, frames, dtype=torch.cfloat), window

    window = torch.hamming_window(16)
    frames = None if "length" in options else {2: ANY}
    compiled = thunderc.compile(invert, arguments(20), dynamic_shapes=(frames, None))
    for each in map(arguments, [20, 7, 100] if frames else [20]):
        assert_close(compiled(*each), invert(*each))


def test_windows_must_cover_the_signal(library_of):
    trace = """def forward(self, x: "c64[5, 6]", w: "f32[8]"):
        y = torch.ops.aten.istft.default(x, 8, 4, 8, w, False)
        return (y,)"""
    with pytest.raises(RuntimeError, match="windows add up to zero"):
        thunderc.load(library_of(trace))(randn(5, 6, dtype=torch.cfloat), torch.hann_window(8))


def test_frames_aligned_to_the_window():
    def transform(x, window):
        return torch.stft(x, 16, 3, 10, window, center=False, return_complex=True, align_to_window=True)

    arguments = randn(2, 50), torch.hann_window(10)
    assert_close(thunderc.compile(transform, arguments)(*arguments), transform(*arguments))


@pytest.mark.parametrize(
    "layer",
    [
        partial(nn.LSTM, num_layers=2, bidirectional=True, batch_first=True),
        partial(nn.LSTM, proj_size=2),
        nn.GRU,
        nn.RNN,
    ],
)
def test_recurrent_layers_of_any_length(layer):
    module = layer(3, 5)
    compiled = thunderc.compile(module, (randn(4, 6, 3),), dynamic_shapes=({0: ANY, 1: ANY},))
    for x in (randn(2, 3, 3), randn(70, 90, 3)):
        assert_close(compiled(x), module(x))


def test_long_recurrent_layer():
    module, x = nn.GRU(3, 5, bidirectional=True), randn(5000, 2, 3)
    assert_close(thunderc.compile(module, (x,))(x), module(x))


@pytest.mark.parametrize("length", [12, 448, 1009, 3000])
def test_the_ends_of_a_real_signals_spectrum_are_real(length):
    def phases(x):
        ends = [0, length // 2][: 2 - length % 2]
        return fft.fft(x).angle()[:, ends], fft.rfft(x).angle()[:, ends]

    x = randn(16, length)
    assert_close(thunderc.compile(phases, (x,))(x), phases(x))

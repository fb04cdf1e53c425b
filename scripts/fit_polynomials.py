#!/usr/bin/env python3
"""Prints lib/CodeGen/Element/Coefficients.h: the polynomials of the inlined f32 functions.

Each minimises the largest error in ULP of the function that it is part of.
Needs NumPy; pipe the output through clang-format.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Curve = Callable[[Array], Array]

erf: Curve = np.vectorize(math.erf)
erfc: Curve = np.vectorize(math.erfc)

HALF_LN2 = math.log(2) / 2
ERF_PIECES = 16
ERF_PIECE_WIDTH = 17 / 64


def minimax(basis: Array, target: Array) -> Array:
    """Minimises max |basis @ c - target| by Lawson's reweighted least squares."""
    weights = np.ones_like(target)
    for _ in range(300):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - target) + 1e-30
        weights /= weights.max()
    return np.asarray(solution, dtype=np.float64)


def fit(curve: Curve, tolerance: Curve, low: float, high: float, powers: Sequence[int]) -> list[float]:
    """Fits `curve` by the given powers of x, measuring errors in units of `tolerance`.

    Coefficients are rounded to f32 one by one, so that the later make up for the earlier.
    """
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(600) + 0.5) / 600)
    basis = np.stack([x**power / tolerance(x) for power in powers], axis=1)
    target = curve(x) / tolerance(x)
    coefficients = []
    for index in range(len(powers)):
        coefficients.append(float(np.float32(minimax(basis[:, index:], target)[0])))
        target = target - coefficients[-1] * basis[:, index]
    return coefficients


def ulp(values: Array) -> Array:
    return np.asarray(np.spacing(np.abs(values).astype(np.float32)), dtype=np.float64)


def erf_piece(index: int) -> list[float]:
    centre = index * ERF_PIECE_WIDTH
    half = ERF_PIECE_WIDTH / 2
    if index == 0:
        return [0.0, *fit(erf, erf, 0, half, range(1, 6))]
    high = 0 if index == ERF_PIECES - 1 else half
    return fit(lambda r: erf(centre + r), lambda r: ulp(erf(centre + r)), -half, high, range(6))


def literal(coefficients: Sequence[float]) -> str:
    return "{" + ", ".join(str(np.float32(c)) + "f" for c in coefficients) + "}"


def main() -> None:
    polynomials = {
        "exp": (
            "e^r = P(r) for |r| <= ln(2) / 2.",
            [1.0, *fit(np.expm1, lambda r: ulp(np.exp(r)), -HALF_LN2, HALF_LN2, range(1, 6))],
        ),
        "exp2": (
            "2^r = P(r) for |r| <= 1/2.",
            [1.0, *fit(lambda r: np.exp2(r) - 1, lambda r: ulp(np.exp2(r)), -0.5, 0.5, range(1, 6))],
        ),
        "expm1": (
            "e^r - 1 = r + r^2 P(r) for |r| <= ln(2) / 2.",
            fit(lambda r: np.expm1(r) - r, np.expm1, -HALF_LN2, HALF_LN2, range(2, 7)),
        ),
        "log": (
            "ln(1 + f) = f + f^2 P(f) for -1/4 <= f <= 1/2.",
            fit(lambda f: np.log1p(f) - f, np.log1p, -0.25, 0.5, range(2, 11)),
        ),
        "tanh": (
            "tanh(r) = r P(r^2) for |r| <= ln(2) / 4.",
            [1.0, *fit(lambda r: np.tanh(r) - r, np.tanh, 0, HALF_LN2 / 2, (3, 5))],
        ),
        "sin": (
            "sin(r) = r + r^3 P(r^2) for |r| a little beyond pi / 2.",
            fit(lambda r: np.sin(r) - r, np.sin, 0, math.pi / 2 + 0.01, (3, 5, 7, 9)),
        ),
        "logErfc": (
            "ln(erfc(x)) = x P(x) for 0 <= x <= 4, as closely as erf(x) needs it.",
            fit(lambda x: np.log(erfc(x)), lambda x: np.minimum(erf(x) / erfc(x), 1e6), 0, 4, range(1, 10)),
        ),
        "log2Erfc": (
            "log2(erfc(x)) = x P(x) for 0 <= x <= 4, as closely as 1 + erf(x) needs it.",
            fit(lambda x: np.log2(erfc(x)), lambda x: np.minimum(1 / erfc(x), 1e6), 0, 4, range(1, 9)),
        ),
    }
    print("//===- Coefficients.h - Minimax polynomials ---------------------*- C++ -*-===//")
    print("//\n// Printed by scripts/fit_polynomials.py. The constant term comes first.\n//")
    print(f"//==={'-' * 70}===//\n")
    guard = "THUNDERC_CODEGEN_ELEMENT_COEFFICIENTS_H"
    print(f"#ifndef {guard}\n#define {guard}\n\nnamespace thunderc::coefficients {{\n")
    for name, (meaning, coefficients) in polynomials.items():
        print(f"/// {meaning}\nconstexpr float {name}[] = {literal(coefficients)};\n")
    pieces = np.array([erf_piece(index) for index in range(ERF_PIECES)])
    print("/// erf(k w + r) is the sum of erfPieces[i][k] r^i, for |r| <= w / 2.")
    print(f"constexpr float erfPieceWidth = {ERF_PIECE_WIDTH}f;")
    print(f"constexpr float erfPieces[][{ERF_PIECES}] = {{{', '.join(map(literal, pieces.T))}}};\n")
    print(f"}} // namespace thunderc::coefficients\n\n#endif // {guard}")


if __name__ == "__main__":
    main()

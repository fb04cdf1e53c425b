//===- Spectra.cpp - SVD and eigh, and what follows from them -------------===//

#include "Operations/LinearAlgebra/Matrices.h"
#include "Values/Precision.h"

namespace thunderc::importer {

static Tensor valuesFor(const Tensor &a, const Spectrum &spectrum) {
  return contiguousCopy(spectrum.values.to(realType(a.dtype())));
}

/// `left diag(values) right^H`.
static Tensor composed(const Tensor &left, const Tensor &values,
                       const Tensor &right) {
  return matrixProduct(left * values.unsqueeze(-2), adjoint(right));
}

static Tensors svd(Tensor a, bool complete, bool wantsVectors) {
  Spectrum spectrum = Spectrum::singular(a, complete);
  auto vectors = [&](const Tensor &x) {
    return wantsVectors ? columnMajor(x.to(a.dtype())) : omitted(a.dtype());
  };
  return {vectors(spectrum.u), valuesFor(a, spectrum),
          vectors(adjoint(spectrum.v))};
}

/// It gives V, and zeros for vectors that were not asked for.
static Tensors oldSvd(Tensor a, bool reduced, bool wantsVectors) {
  Tensors all = svd(a, !reduced, wantsVectors);
  auto zeros = [&](const Expr &n) {
    return full(withLast(a.shape(), {n, n}), 0, a.dtype());
  };
  if (wantsVectors)
    return {all[0], all[1], contiguousCopy(adjoint(all[2]))};
  return {contiguousCopy(zeros(heightOf(a))), all[1],
          columnMajor(zeros(widthOf(a)))};
}

static Tensors eigh(Tensor a, StringRef triangle, bool wantsVectors) {
  bool isUpper = triangle.equals_insensitive("U");
  require(isUpper || triangle.equals_insensitive("L"),
          "expected UPLO to be 'L' or 'U', but got '{0}'", triangle);
  Spectrum spectrum =
      Spectrum::hermitian(a, isUpper ? Triangle::Upper : Triangle::Lower);
  return {valuesFor(a, spectrum), wantsVectors
                                      ? columnMajor(spectrum.v.to(a.dtype()))
                                      : omitted(a.dtype())};
}

namespace {
/// A spectrum, and which of its values do not count as 0.
struct Truncated {
  Spectrum spectrum;
  Tensor kept;

  Truncated(const Tensor &a, const MaybeTensor &absolute,
            const MaybeTensor &relative, bool hermitian)
      : spectrum(hermitian ? Spectrum::hermitian(a) : Spectrum::singular(a)) {
    auto perMatrix = [](const Tensor &tolerance) {
      requireKind(tolerance.dtype(), Reals);
      return tolerance.to(DType::F64).unsqueeze(-1);
    };
    Tensor least = perMatrix(absolute.value_or(0));
    Tensor usual = Tensor(max(heightOf(a), widthOf(a))) * epsilonOf(a.dtype());
    Tensor share = relative ? perMatrix(*relative)
                            : where(least > 0, 0, usual.to(DType::F64));
    // Rounded as eager's are, which matters for a value that equals a
    // tolerance.
    Tensor sizes = abs(valuesFor(a, spectrum)).to(DType::F64);
    kept = sizes > maximum(least, share * peakOf(sizes, -1));
  }

  Tensor rank() const { return sum(kept.to(DType::I64), -1); }
  Tensor reciprocals() const { return where(kept, 1 / spectrum.values, 0); }
};
} // namespace

static Tensor pseudoInverse(Tensor a, MaybeTensor absolute,
                            MaybeTensor relative, bool hermitian) {
  Truncated parts(a, absolute, relative, hermitian);
  return composed(parts.spectrum.v, parts.reciprocals(), parts.spectrum.u)
      .to(a.dtype());
}

static Tensor matrixRank(Tensor a, MaybeTensor absolute, MaybeTensor relative,
                         bool hermitian) {
  return Truncated(a, absolute, relative, hermitian).rank();
}

/// Whether there are more equations than unknowns, which calls are held to.
static bool isTall(const Tensor &a) {
  Expr m = heightOf(a), n = widthOf(a);
  return m.hint() > n.hint() ? demandLess(n, m) : !demandAtMost(m, n);
}

/// The driver `gels`, which needs no singular values.
static Tensor solveFullRank(const Tensor &a, const Tensor &b) {
  bool tall = isTall(a) || heightOf(a) == widthOf(a);
  Expr count = tall ? widthOf(a) : heightOf(a);
  Reflectors factors = Reflectors::of(tall ? a : adjoint(a));
  Tensor r = factors.r(count), isZero = peakOf(abs(a), {-2, -1}) == 0;
  checkStatus(firstFailure((diagonalOf(r) == 0) & ~isZero.squeeze(-1)),
              "linalg.lstsq");
  Tensor x =
      tall ? solveTriangular(r, rowRange(factors.applyTo(b, true), 0, count),
                             Triangle::Upper)
           : matrixProduct(factors.q(count),
                           solveTriangular(adjoint(r), b, Triangle::Lower));
  return where(isZero, 0, x);
}

static Tensors leastSquares(Tensor a, Tensor b, std::optional<double> cutoff,
                            std::optional<StringRef> named) {
  std::string driver = named.value_or("gelsy").lower();
  require(llvm::is_contained({"gels", "gelsy", "gelsd", "gelss"}, driver),
          "expected the driver gels, gelsy, gelsd or gelss, but got '{0}'",
          driver);
  requireMatrices(a);
  requireSameDType(a, {b});
  bool ofVectors = holdsVectors(a, b);
  if (ofVectors)
    b = b.unsqueeze(-1);
  require(b.rank() == a.rank() && demandEqual(heightOf(a), heightOf(b)),
          "incompatible shapes {0} and {1} for the equation AX = B", a.shape(),
          b.shape());
  a = batchedWith(a, b);
  DType realDType = realType(a.dtype());
  Tensor x, residuals = omitted(realDType), rank = omitted(DType::I64),
            values = omitted(realDType);
  if (driver == "gels") {
    x = solveFullRank(a, b);
  } else {
    // To LAPACK, a negative cutoff means the unit of rounding.
    if (cutoff && *cutoff < 0)
      cutoff = epsilonOf(a.dtype()) / 2;
    Truncated parts(a, {}, cutoff, false);
    x = matrixProduct(parts.spectrum.v * parts.reciprocals().unsqueeze(-2),
                      matrixProduct(adjoint(parts.spectrum.u), inDouble(b)));
    rank = contiguousCopy(parts.rank());
    if (driver != "gelsy")
      values = valuesFor(a, parts.spectrum);
  }
  if (driver != "gelsy" && isTall(a)) {
    Tensor errors = matrixProduct(inDouble(a), inDouble(x)) - b;
    residuals = contiguousCopy(sum(squaredSize(errors), -2).to(realDType));
  }
  // LAPACK leaves the solution where the right-hand side was.
  Expr n = widthOf(a), spare = max(heightOf(a), n) - n;
  Tensor padding = full(withLast(x.shape(), {spare, widthOf(x)}), 0, a.dtype());
  x = rowRange(columnMajor(cat({x.to(a.dtype()), padding}, -2)), 0, n);
  return {ofVectors ? x.squeeze(-1) : x, residuals, rank, values};
}

static Tensor conditionNumber(Tensor a, Object order) {
  requireMatrices(a);
  double p = order.getIf<Tensor>() ? order.as<double>()
             : order.isNone()      ? 2
                                   : 0;
  if (a.numel() == 0)
    return full(batchOf(a), 0, realType(a.dtype()));
  if (std::abs(p) == 2) {
    Tensor values = svd(a, false, false)[1];
    demandElements(values.size(-1));
    Tensor largest = values.select(-1, 0),
           least = values.select(-1, values.size(-1) - 1);
    return p > 0 ? largest / least : least / largest;
  }
  auto norm = [&](const Tensor &x) {
    return call("aten.linalg_matrix_norm", {x, order}).as<Tensor>();
  };
  Tensor result =
      norm(a) * norm(call("aten.linalg_inv_ex", {a}).as<Tensors>()[0]);
  return where(isnan(result), infinity, result);
}

static Tensors polar(Tensor a) {
  auto [u, values, v] = Spectrum::singular(a);
  require(demandAtMost(widthOf(a), heightOf(a)),
          "expected at least as many rows as columns, but got shape {0}",
          a.shape());
  Tensor stretch = composed(v, values, v);
  return {matrixProduct(u, adjoint(v)).to(a.dtype()),
          ((stretch + adjoint(stretch)) * 0.5).to(a.dtype())};
}

static void addDecompositions(Table &table) {
#define DRIVER "*, str? driver=None)"
  table.laidOut("aten._linalg_svd(Tensor A, bool full_matrices=False, bool "
                "compute_uv=True, " DRIVER,
                svd);
  table.laidOut(
      "aten.linalg_svd|prims.svd(Tensor A, bool full_matrices=True, " DRIVER,
      [](Tensor a, bool complete) { return svd(a, complete, true); });
  table.add("aten.linalg_svdvals(Tensor A, " DRIVER,
            [](Tensor a) { return svd(a, false, false)[1]; });
#undef DRIVER
  table.laidOut("aten.svd(Tensor self, bool some=True, bool compute_uv=True)",
                oldSvd);
  table.laidOut(
      "aten._linalg_eigh(Tensor A, str UPLO='L', bool compute_v=True)", eigh);
  table.laidOut(
      "aten.linalg_eigh(Tensor self, str UPLO='L')",
      [](Tensor a, StringRef triangle) { return eigh(a, triangle, true); });
  table.add(
      "aten.linalg_eigvalsh(Tensor self, str UPLO='L')",
      [](Tensor a, StringRef triangle) { return eigh(a, triangle, false)[0]; });
  table.add("aten.linalg_polar(Tensor A)", polar);
}

void addSpectra(Table &table) {
  addDecompositions(table);
#define TOLERANCES                                                             \
  ".{atol_rtol_tensor,atol_rtol_float}(Tensor self, *, Tensor? atol=None, "    \
  "Tensor? rtol=None, bool hermitian=False)"
  table.add("aten.linalg_pinv" TOLERANCES, pseudoInverse);
  table.add("aten.linalg_matrix_rank" TOLERANCES, matrixRank);
#undef TOLERANCES
  table.add(
      "aten.linalg_pinv.{default,rcond_tensor}|aten.pinverse(Tensor self, "
      "Tensor rcond=1e-15, bool hermitian=False)",
      [](Tensor a, Tensor relative, bool hermitian) {
        return pseudoInverse(a, {}, relative, hermitian);
      });
  table.add(
      "aten.linalg_matrix_rank.{default,tol_tensor}(Tensor self, Tensor tol, "
      "bool hermitian=False)",
      [](Tensor a, Tensor absolute, bool hermitian) {
        return matrixRank(a, absolute, Tensor(0), hermitian);
      });
  table.laidOut(
      "aten.linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, "
      "str? driver=None)",
      leastSquares);
  table.add("aten.linalg_cond.{default,p_str}(Tensor self, Any p=None)",
            conditionNumber);
  table.add("aten.linalg_matrix_sqrth(Tensor self)", [](Tensor a) {
    auto [u, values, v] = Spectrum::hermitian(a);
    return composed(u, sqrt(maximum(values, 0)), v).to(a.dtype());
  });
}

} // namespace thunderc::importer

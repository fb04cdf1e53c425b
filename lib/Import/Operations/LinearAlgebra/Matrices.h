//===- Matrices.h - Batches of matrices, and their factors ------*- C++ -*-===//
//
// A matrix is the last two dimensions of a tensor; the others are a batch, and
// broadcast. A factorisation is a loop with a step for each column. A step
// updates the whole matrix under a mask, so that no size changes. A large
// matrix of constant size is first cut into blocks, which leaves most of the
// work to matrix products.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LINEARALGEBRA_MATRICES_H
#define THUNDERC_IMPORT_OPERATIONS_LINEARALGEBRA_MATRICES_H

#include "Operations/Along.h"
#include "Operations/Layers/Layers.h"
#include "Values/Loops.h"

namespace thunderc::importer {

inline Expr heightOf(const Tensor &a) { return a.size(-2); }
inline Expr widthOf(const Tensor &a) { return a.size(-1); }
inline Expr diagonalLength(const Tensor &a) {
  return min(heightOf(a), widthOf(a));
}
inline ArrayRef<Expr> batchOf(const Tensor &a) {
  return a.shape().drop_back(2);
}
/// Each row's number, as a column.
inline Tensor rowNumbers(const Tensor &a) {
  return positions({heightOf(a), 1}, 0);
}
/// Each column's number, as a row.
inline Tensor columnNumbers(const Tensor &a) {
  return positions({1, widthOf(a)}, 1);
}

inline Tensor transposed(const Tensor &a) { return a.transpose(-2, -1); }
inline Tensor adjoint(const Tensor &a) { return conj(transposed(a)); }
inline Tensor realPart(const Tensor &x) {
  return x.is(Complexes) ? real(x) : x;
}
inline Tensor squaredSize(const Tensor &x) {
  return x.is(Complexes) ? real(x) * real(x) + imag(x) * imag(x) : x * x;
}
inline Tensor squaredLengths(const Tensor &rows) {
  return sum(squaredSize(rows), -1, true);
}
inline Tensor inDouble(const Tensor &x) {
  return x.to(promoteTypes(x.widen().dtype(), DType::F64));
}

inline Tensor rowRange(const Tensor &a, const Expr &start, const Expr &end) {
  return a.slice(-2, start, end);
}
inline Tensor columnRange(const Tensor &a, const Expr &start, const Expr &end) {
  return a.slice(-1, start, end);
}
/// `index` is a number, or a column of them for each matrix.
Tensor rowsAt(const Tensor &a, const Tensor &index);
/// `a` with one row replaced. A loop does this in place.
Tensor withRowAt(const Tensor &a, const Tensor &index, const Tensor &row);
inline Tensor columnAt(const Tensor &a, const Tensor &index) {
  return transposed(rowsAt(transposed(a), index));
}
/// As a vector.
Tensor diagonalOf(const Tensor &a);
inline Tensor upperTriangle(const Tensor &a) {
  return where(rowNumbers(a) <= columnNumbers(a), a, 0);
}
/// With ones on the diagonal.
Tensor unitLowerTriangle(const Tensor &a);
/// With the dtype and the batch of `model`.
Tensor identityLike(const Tensor &model, const Expr &height, const Expr &width);
/// `a` for each matrix of `other`.
Tensor batchedWith(const Tensor &a, const Tensor &other);
/// The matrix product, which no option makes less precise.
Tensor matrixProduct(const Tensor &a, const Tensor &b);
/// The largest of some magnitudes, or 0 if there are none. Keeps the `dims`.
Tensor peakOf(const Tensor &sizes, ArrayRef<int64_t> dims);
/// A power of two near the largest of x, which is in double precision. Divided
/// by it, x has squares that neither overflow nor all vanish.
Tensor scaleOf(const Tensor &x, ArrayRef<int64_t> dims);

/// Cuts a dimension in halves until the pieces are worth a loop of their own.
class Blocking {
public:
  /// Each leaf adds kernels to compile, so there are at most about eight.
  explicit Blocking(const Expr &size)
      : leaf(std::max<int64_t>(32, (size.hint() + 7) / 8)) {}
  static Blocking none() { return Blocking(int64_t{1} << 60); }
  /// The size of the first half, or 0 for a leaf.
  int64_t cut(const Expr &size) const {
    int64_t known = size.asConstant().value_or(0);
    return known > leaf ? (known + leaf - 1) / leaf / 2 * leaf : 0;
  }
  /// The size of the first leaf, or 0 if there is no other.
  int64_t peel(const Expr &size) const { return cut(size) == 0 ? 0 : leaf; }

private:
  int64_t leaf;
};

//===----------------------------------------------------------------------===//
// Eager's conventions
//===----------------------------------------------------------------------===//

/// Of a dtype that LAPACK has.
void requireMatrices(const Tensor &a);
void requireSquare(const Tensor &a);
/// For `a x = b`, or `x a = b` unless `left`.
void requireSystem(const Tensor &a, const Tensor &b, bool left = true);
/// Whether `b` holds a vector for each matrix of `a`, as NumPy decides it.
bool holdsVectors(const Tensor &a, const Tensor &b);
/// A copy in LAPACK's layout.
Tensor columnMajor(const Tensor &a);
/// What stands for a result that was not asked for.
inline Tensor omitted(DType dtype) {
  return contiguousCopy(full(Expr(0), 0, dtype));
}
/// LAPACK's `info`: where a vector is first true, counted from 1, or else 0.
Tensor firstFailure(const Tensor &failed);
/// Fails the call unless `status` is all 0, as the function `name` does.
void checkStatus(const Tensor &status, StringRef name);

//===----------------------------------------------------------------------===//
// Factorisations
//===----------------------------------------------------------------------===//

enum class Triangle : uint8_t { Lower, Upper };
enum class Diagonal : uint8_t { Stored, Ones };

/// Solves `a x = b`, and reads only that triangle of `a`.
Tensor solveTriangular(const Tensor &a, const Tensor &b, Triangle triangle,
                       Diagonal diagonal = Diagonal::Stored,
                       std::optional<Blocking> blocking = {});

/// Householder's `1 - tau v v^H`, whose adjoint clears a column below one row.
struct Reflection {
  /// `v` is 0 above that row, and 1 in it. `image` is what stays there.
  Tensor v, tau, image;

  static Reflection clearing(const Tensor &column, const Tensor &row);
};

/// A QR factorisation as `geqrf` gives it. Q is the product of `1 - tau v v^H`
/// for each column v.
struct Reflectors {
  /// R, with the v below its diagonal. Each starts with a 1 that is not stored.
  Tensor packed;
  /// A row.
  Tensor tau;

  static Reflectors of(const Tensor &a);
  /// `Q c`, or `Q^H c`.
  Tensor applyTo(const Tensor &c, bool inverse = false) const;
  /// The first columns of Q, and the first rows of R.
  Tensor q(const Expr &width) const;
  Tensor r(const Expr &height) const;
};

/// `a = u diag(values) v^H`, in double precision. What is not used costs
/// nothing.
struct Spectrum {
  Tensor u, values, v;

  /// The singular values, descending. With `complete`, u and v are square.
  static Spectrum singular(const Tensor &a, bool complete = false);
  /// The eigenvalues, ascending, of the Hermitian matrix that has this
  /// triangle.
  static Spectrum hermitian(const Tensor &a,
                            Triangle triangle = Triangle::Lower);
};

/// Eigenvalues as a column, in any order, and eigenvectors as conjugated rows.
/// Each function here takes a Hermitian matrix in double precision, which is
/// scaled so that its squares neither overflow nor vanish.
struct Eigenpairs {
  Tensor values, rows;

  /// The result is wanted in `dtype`.
  static Eigenpairs byRotations(const Tensor &a, DType dtype);
  /// By way of a tridiagonal matrix, which is far faster for a large one. The
  /// size must be constant.
  static Eigenpairs byReduction(const Tensor &a);
  /// Of a real tridiagonal matrix. Both vectors have its size, and the last of
  /// `offDiagonal` is 0.
  static Eigenpairs ofTridiagonal(const Tensor &diagonal,
                                  const Tensor &offDiagonal);
};

/// Rotates pairs of rows, which are scaled and in double precision, until all
/// are orthogonal. The result is wanted in `dtype`.
Tensor orthogonalised(const Tensor &rows, DType dtype);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LINEARALGEBRA_MATRICES_H

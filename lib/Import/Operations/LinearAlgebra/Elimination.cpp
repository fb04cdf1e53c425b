//===- Elimination.cpp - LU factors, solutions, inverses and determinants -===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

/// `a` with two of its columns exchanged. A loop does this in place.
static Tensor exchanged(const Tensor &a, const Tensor &i, const Tensor &j) {
  Exprs shape = withLast(a.shape(), Expr(2));
  Tensor isFirst = positions(Expr(2), 0) == 0;
  auto pair = [&](const Tensor &first, const Tensor &second) {
    return where(isFirst, first, second).expand(shape);
  };
  return builder().scatterDistinct(a, gatherAlong(a, a.rank() - 1, pair(j, i)),
                                   indicesAlong(a.rank() - 1, pair(i, j)));
}

/// `x / pivot`, where no x that is used is larger. A pivot of 0 counts as 1.
static Tensor overPivot(const Tensor &x, const Tensor &pivot) {
  Tensor divisor = where(pivot == 0, 1, pivot);
  if (!x.is(Complexes))
    return x / divisor;
  // Complex division takes a reciprocal, which overflows for a denormal.
  Tensor lift =
      where(abs(divisor) < 0x1p-64, 0x1p64, 1).to(realType(x.dtype()));
  return (x * lift) / (divisor * lift);
}

/// The order of the rows before any exchange.
static Tensor firstOrder(const Tensor &a) {
  return rowNumbers(a).expand(withLast(a.shape(), Expr(1)));
}

namespace {
/// `rowsAt(a, order) = L U`.
struct Factors {
  /// U, with L below its diagonal.
  Tensor packed;
  /// Columns. Step j exchanged row j with row `pivots[j]`, which made `order`.
  Tensor pivots, order;

  static Factors of(const Tensor &a, bool pivots = true) {
    requireMatrices(a);
    require(pivots, "LU without pivoting is not supported");
    return eliminate(a, Blocking(diagonalLength(a)));
  }
  static Factors eliminate(const Tensor &a, Blocking blocking);
  static Factors eliminateColumns(const Tensor &a);
  static Factors fromEager(const Tensor &packed, const Tensor &pivots);

  Tensor eagerPivots() const {
    return contiguousCopy((pivots.squeeze(-1) + 1).to(DType::I32));
  }
  Tensor status() const { return firstFailure(diagonalOf(packed) == 0); }
  /// P of `a = P L U`.
  Tensor permutation() const {
    return (rowNumbers(packed) == transposed(order)).to(packed.dtype());
  }
  Tensor lower() const {
    return unitLowerTriangle(columnRange(packed, 0, diagonalLength(packed)));
  }
  Tensor upper() const {
    return upperTriangle(rowRange(packed, 0, diagonalLength(packed)));
  }
  /// The determinant of P.
  Tensor parity() const {
    return 1 -
           2 * (sum((pivots != rowNumbers(pivots)).to(DType::I64), {-2, -1}) &
                1);
  }
  Tensor solve(const Tensor &b, bool left = true, bool ofAdjoint = false) const;
};
} // namespace

/// The loop keeps the transpose, in which a column is contiguous.
Factors Factors::eliminateColumns(const Tensor &a) {
  Expr steps = diagonalLength(a);
  Tensor row = transposed(rowNumbers(a)), column = transposed(columnNumbers(a));
  Tensor noPivots = full(withLast(a.shape(), {steps, 1}), 0, DType::I64);
  Tensors last = repeat(
      steps, {transposed(a), noPivots, transposed(firstOrder(a))},
      [&](const Tensor &j, ArrayRef<Tensor> state) {
        Tensor own = rowsAt(state[0], j);
        // LAPACK's measure, so that the pivots are eager's.
        Tensor size =
            a.is(Complexes) ? abs(real(own)) + abs(imag(own)) : abs(own);
        Tensor best = extremeAlong(Combiner::Max, where(row >= j, size, -1),
                                   a.rank() - 1)[1];
        Tensor x = exchanged(state[0], j, best), upper = columnAt(x, j);
        Tensor lower = overPivot(rowsAt(x, j), rowsAt(upper, j));
        return Tensors{where((row > j) & (column >= j),
                             where(column == j, lower, x - lower * upper), x),
                       withRowAt(state[1], j, best),
                       exchanged(state[2], j, best)};
      });
  return {transposed(last[0]), last[1], transposed(last[2])};
}

Factors Factors::eliminate(const Tensor &a, Blocking blocking) {
  int64_t half = blocking.cut(diagonalLength(a));
  if (half == 0)
    return eliminateColumns(a);
  Expr m = heightOf(a);
  auto top = [&](const Tensor &x) { return rowRange(x, 0, half); };
  auto bottom = [&](const Tensor &x) { return rowRange(x, half, m); };
  Factors first = eliminate(columnRange(a, 0, half), blocking);
  Tensor right = rowsAt(columnRange(a, half, widthOf(a)), first.order);
  Tensor beside = solveTriangular(top(first.packed), top(right),
                                  Triangle::Lower, Diagonal::Ones, blocking);
  Factors second = eliminate(
      bottom(right) - matrixProduct(bottom(first.packed), beside), blocking);
  auto reordered = [&](const Tensor &x) {
    return cat({top(x), rowsAt(bottom(x), second.order)}, -2);
  };
  return {cat({reordered(first.packed), cat({beside, second.packed}, -2)}, -1),
          cat({first.pivots, second.pivots + half}, -2),
          reordered(first.order)};
}

Factors Factors::fromEager(const Tensor &packed, const Tensor &given) {
  requireMatrices(packed);
  require(given.dtype() == DType::I32,
          "expected pivots of dtype torch.int32, but got {0}", given.dtype());
  Expr steps = diagonalLength(packed);
  requireShape("pivots", given, withLast(packed.shape().drop_back(), steps));
  Tensor pivots = given.to(DType::I64).unsqueeze(-1) - 1;
  builder().check(
      (pivots >= 0) & (pivots < heightOf(packed)), FailureKind::Assertion,
      "pivots must be between 1 and the number of rows, but one is {}",
      pivots + 1);
  Tensors order =
      repeat(steps, transposed(firstOrder(packed)),
             [&](const Tensor &j, ArrayRef<Tensor> state) {
               return Tensors{exchanged(state[0], j, rowsAt(pivots, j))};
             });
  return {packed, pivots, transposed(order[0])};
}

Tensor Factors::solve(const Tensor &b, bool left, bool ofAdjoint) const {
  if (!left)
    return adjoint(solve(adjoint(b), true, !ofAdjoint));
  Tensor x = batchedWith(b, packed);
  if (!ofAdjoint) {
    x = solveTriangular(packed, rowsAt(x, order), Triangle::Lower,
                        Diagonal::Ones);
    return solveTriangular(packed, x, Triangle::Upper);
  }
  x = solveTriangular(adjoint(packed), x, Triangle::Lower);
  x = solveTriangular(adjoint(packed), x, Triangle::Upper, Diagonal::Ones);
  return rowsAt(
      x, builder().argsort(order, order.rank() - 2, false, heightOf(order)));
}

static Tensors factorise(Tensor a, bool pivots, bool checks) {
  Factors factors = Factors::of(a, pivots);
  if (checks)
    checkStatus(factors.status(), "linalg.lu_factor");
  return {columnMajor(factors.packed), factors.eagerPivots(), factors.status()};
}

static Tensors unpack(Tensor packed, Tensor pivots, bool wantsData,
                      bool wantsPivots) {
  requireMatrices(packed);
  Factors factors = wantsPivots ? Factors::fromEager(packed, pivots)
                                : Factors{packed, {}, {}};
  Tensor none = omitted(packed.dtype());
  return {wantsPivots ? factors.permutation() : none,
          wantsData ? factors.lower() : none,
          wantsData ? factors.upper() : none};
}

static Tensor solveFactored(Tensor packed, Tensor pivots, Tensor b, bool left,
                            bool ofAdjoint) {
  requireSystem(packed, b, left);
  Tensor x = Factors::fromEager(packed, pivots).solve(b, left, ofAdjoint);
  return left ? columnMajor(x) : contiguousCopy(x);
}

/// The solution, the factors, the pivots and the status.
static Tensors solve(Tensor a, Tensor b, bool left, bool checks) {
  requireSquare(a);
  bool ofVectors = holdsVectors(a, b);
  require(left || !ofVectors, "with left=False, B must hold matrices");
  if (ofVectors)
    b = b.unsqueeze(-1);
  requireSystem(a, b, left);
  Factors factors = Factors::of(a);
  if (checks)
    checkStatus(factors.status(), "linalg.solve");
  Tensor x = factors.solve(b, left);
  return {left ? columnMajor(ofVectors ? x.squeeze(-1) : x) : contiguousCopy(x),
          columnMajor(factors.packed), factors.eagerPivots(), factors.status()};
}

static Tensors invert(Tensor a, bool checks) {
  requireSquare(a);
  Tensors all =
      solve(a, identityLike(a, heightOf(a), heightOf(a)), true, false);
  if (checks)
    checkStatus(all[3], "linalg.inv");
  return {all[0], all[3]};
}

static Tensors determinant(const Factors &factors) {
  return {reduce(Combiner::Prod, diagonalOf(factors.packed), -1) *
          factors.parity()};
}

static Tensors signAndLogarithm(const Factors &factors) {
  Tensor diagonal = diagonalOf(factors.packed);
  Tensor signs = call("aten.sgn", {diagonal}).as<Tensor>();
  return {reduce(Combiner::Prod, signs, -1) * factors.parity(),
          sum(log(abs(diagonal)), -1)};
}

static Factors squareFactors(const Tensor &a) {
  requireSquare(a);
  return Factors::of(a);
}

/// Appends the factors, for autograd. Of a contiguous real matrix, it expects
/// those of the transpose.
static Tensors withFactors(Tensors (*function)(const Factors &),
                           const Tensor &a) {
  requireSquare(a);
  bool transposes = a.is(Floats);
  Expr dense = 1;
  Exprs strides = readStrides(a);
  for (int64_t dim = a.rank() - 1; dim >= 0; dense *= a.size(dim--))
    transposes &= a.size(dim) == 1 || strides[dim] == dense;
  Factors factors = Factors::of(transposes ? transposed(a) : a);
  Tensors results = llvm::map_to_vector<2>(function(factors), contiguousCopy);
  results.append({columnMajor(factors.packed), factors.eagerPivots()});
  return results;
}

static Tensor tensorInverse(Tensor x, int64_t count) {
  require(count > 0 && count <= x.rank(),
          "expected ind from 1 to {0}, but got {1}", x.rank(), count);
  Exprs shape(x.shape().drop_front(count));
  Tensor a = x.reshape({product(x.shape().take_front(count)), product(shape)});
  llvm::append_range(shape, x.shape().take_front(count));
  return invert(a, true)[0].reshape(shape);
}

static Tensor tensorSolve(Tensor x, Tensor b, std::optional<Ints> dims) {
  require(b.rank() <= x.rank(),
          "a tensor of shape {0} cannot give one of shape {1}", x.shape(),
          b.shape());
  if (dims)
    x = call("aten.movedim",
             {x, *dims, dimRange(x.rank() - std::ssize(*dims), x.rank())})
            .as<Tensor>();
  ArrayRef<Expr> shape = x.shape().drop_front(b.rank());
  Tensor a =
      x.reshape({product(x.shape().take_front(b.rank())), product(shape)});
  return solve(a, flattened(b), true, true)[0].reshape(shape);
}

static void addFactors(Table &table) {
  table.laidOut("aten.linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool "
                "check_errors=False)",
                factorise);
  table.laidOut("aten.linalg_lu_factor(Tensor A, *, bool pivot=True)",
                [](Tensor a, bool pivots) {
                  Tensors all = factorise(a, pivots, true);
                  return Tensors{all[0], all[1]};
                });
  table.laidOut(
      "aten._lu_with_info(Tensor self, bool pivot=True, bool "
      "check_errors=True)",
      [](Tensor a, bool pivots) { return factorise(a, pivots, false); });
  table.add("aten.linalg_lu(Tensor A, *, bool pivot=True)", [](Tensor a,
                                                               bool pivots) {
    Factors factors = Factors::of(a, pivots);
    return Tensors{factors.permutation(), factors.lower(), factors.upper()};
  });
  table.add("aten.lu_unpack(Tensor LU_data, Tensor LU_pivots, bool "
            "unpack_data=True, bool unpack_pivots=True)",
            unpack);
}

static void addSolutions(Table &table) {
  table.laidOut(
      "aten.linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool "
      "left=True, bool adjoint=False)",
      solveFactored);
  table.laidOut("aten.lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots)",
                [](Tensor b, Tensor packed, Tensor pivots) {
                  return solveFactored(packed, pivots, b, true, false);
                });
#define SYSTEM "(Tensor A, Tensor B, *, bool left=True"
  table.laidOut("aten._linalg_solve_ex" SYSTEM ", bool check_errors=False)",
                solve);
  table.laidOut("aten.linalg_solve_ex" SYSTEM ", bool check_errors=False)",
                [](Tensor a, Tensor b, bool left, bool checks) {
                  Tensors all = solve(a, b, left, checks);
                  return Tensors{all[0], all[3]};
                });
  table.laidOut(
      "aten.linalg_solve" SYSTEM ")",
      [](Tensor a, Tensor b, bool left) { return solve(a, b, left, true)[0]; });
#undef SYSTEM
  table.laidOut("aten.linalg_inv_ex(Tensor A, *, bool check_errors=False)",
                invert);
  table.laidOut("aten.linalg_inv|aten.inverse(Tensor A)",
                [](Tensor a) { return invert(a, true)[0]; });
  table.laidOut("aten.linalg_tensorinv(Tensor self, int ind=2)", tensorInverse);
  table.add(
      "aten.linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None)",
      tensorSolve);
}

void addElimination(Table &table) {
  addFactors(table);
  addSolutions(table);
  table.laidOut("aten._linalg_det(Tensor A)",
                [](Tensor a) { return withFactors(determinant, a); });
  table.laidOut("aten._linalg_slogdet(Tensor A)",
                [](Tensor a) { return withFactors(signAndLogarithm, a); });
  table.add("aten.linalg_det|aten.det(Tensor A)",
            [](Tensor a) { return determinant(squareFactors(a))[0]; });
  table.add("aten.linalg_slogdet|aten.slogdet(Tensor A)",
            [](Tensor a) { return signAndLogarithm(squareFactors(a)); });
  table.add("aten.logdet(Tensor self)", [](Tensor a) {
    Tensors parts = signAndLogarithm(squareFactors(a));
    return log(parts[0]) + parts[1];
  });
}

} // namespace thunderc::importer

"""What OpInfo's small, well-conditioned samples leave out: blocks, symbolic sizes, lost rank and errors."""

import math
import subprocess

import pytest
import thunderc
import torch
from model_files import model_of, printed
from torch import linalg
from torch.export import Dim
from torch.testing import assert_close


@pytest.fixture
def exported(library_of):
    def build(function, x, dynamic=False):
        shapes = [[Dim.AUTO] * x.dim()] if dynamic else None
        program = torch.export.export(model_of(function), (x,), dynamic_shapes=shapes)
        return thunderc.load(library_of(printed(program.graph_module)))

    torch.manual_seed(0)
    return build


def doubles(*sizes):
    return torch.randn(sizes, dtype=torch.float64)


def factors(a):
    return *linalg.lu_factor(a), *linalg.qr(a), linalg.svdvals(a)


def solutions(a):
    return linalg.solve(a, a.mT), linalg.cholesky(a @ a.mT), linalg.eigvalsh(a), *linalg.slogdet(a)


def test_large_matrices_go_by_blocks(exported):
    def function(a):
        return *factors(a), *solutions(a[:, :45])

    a = doubles(2, 70, 45)
    assert_close(exported(function, a)(a), function(a))


@pytest.mark.parametrize(
    ("function", "shapes"),
    [(factors, [(3, 7, 5), (2, 4, 9), (4, 6, 6)]), (solutions, [(3, 5, 5), (2, 2, 2), (2, 40, 40)])],
)
def test_symbolic_sizes(exported, function, shapes):
    library = exported(function, doubles(*shapes[0]), dynamic=True)
    for shape in shapes:
        assert_close(library(a := doubles(*shape)), function(a))


def test_singular_vectors_are_orthonormal_whatever_the_rank_and_the_scale(exported):
    a = doubles(7, 8, 6)
    a[0], a[1], a[2, :, 2:], a[3] = 0, 1, 0, doubles(8, 2) @ doubles(2, 6)
    a[4] *= torch.logspace(0, -30, 6)
    scales = a.new_tensor([1, 1, 1, 1, 1, 1e300, 1e-300]).view(-1, 1, 1)
    u, values, vh = exported(lambda a: tuple(linalg.svd(a)), a)(a * scales)
    values = values / scales[:, 0]
    tight = {"rtol": 0, "atol": 1e-13}
    assert_close(values, linalg.svdvals(a), **tight)
    assert_close(u[..., :6] * values[:, None] @ vh, a, **tight)
    for x in u, vh:
        assert_close(x.mT @ x, torch.eye(x.size(-1)).to(x).expand_as(x), **tight)


def hard_spectra(n, dtype):
    """Hermitian matrices with equal, clustered, graded and zero eigenvalues, and Wilkinson's close pairs."""
    k, wide = torch.arange(n).double(), torch.promote_types(dtype, torch.float64)
    a, graded = torch.randn(n, n, dtype=wide), torch.logspace(0, -20, n).double()
    q = linalg.qr(a).Q
    dense = [q * values @ q.mH for values in (k % 3 - 1, graded, 1 + k * 1e-15, 1 + k * 1e-9, k // (n - 2))]
    ones = torch.ones(n - 1).double()
    bands = [
        ((k - n // 2).abs(), ones),
        (k * 0 + 2, -ones),
        (k * 0, graded[1:]),
        (k, ones * 0),
        (k * 0, ones * 0),
    ]
    banded = [(d.diag() + e.diag(1) + e.diag(-1)).to(wide) for d, e in bands]
    return torch.stack([a + a.mH, *dense, *banded]).to(dtype)


def assert_factorises(a, u, values, vh, expected):
    """Within a few roundings of the largest value, which is all that LAPACK promises."""
    close = {"rtol": 0, "atol": 64 * torch.finfo(a.dtype).eps}
    scale, count = expected.abs().amax(-1, keepdim=True).clamp(min=1e-30), values.size(-1)
    assert_close(values / scale, expected / scale, **close)
    assert_close(u[..., :count] * (values / scale)[:, None] @ vh[:, :count], a / scale[..., None], **close)
    for x in u, vh:
        assert_close(x.mH @ x, torch.eye(x.size(-1)).to(x).expand_as(x), **close)


@pytest.mark.parametrize(("n", "dtype"), [(75, torch.float64), (34, torch.complex64)])
def test_eigenvectors_of_large_matrices(exported, n, dtype):
    a = hard_spectra(n, dtype)
    values, v = exported(lambda a: tuple(linalg.eigh(a)), a)(a)
    assert_factorises(a, v, values, v.mH, linalg.eigvalsh(a))
    assert torch.equal(values[-2], torch.arange(n).to(values))


@pytest.mark.parametrize(
    ("rows", "dtype"), [(37, torch.complex128), (37, torch.float32), (45, torch.complex64)]
)
def test_singular_vectors_of_large_matrices(exported, rows, dtype):
    a = hard_spectra(45, dtype)[:, :rows, :40].contiguous()
    assert_factorises(a, *exported(lambda a: tuple(linalg.svd(a)), a)(a), linalg.svd(a).S)


def with_denormal_steps(n, dtype):
    """Matrices whose later columns become denormal as they are factorised, or are so from the start."""
    a = torch.randn(n, n, dtype=dtype)
    a, tiny = a + a.mH, torch.finfo(dtype).tiny
    batch = torch.stack([torch.ones_like(a), a * (tiny * 1e3), a * (tiny / 1e4)])
    batch[:, 0, 0] = 1
    return batch


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.complex128])
def test_factors_of_denormal_columns(exported, dtype):
    a = with_denormal_steps(32, dtype)
    q, r, p, lower, upper = exported(lambda a: (*linalg.qr(a), *linalg.lu(a)), a)(a)
    assert_close((q.mH @ q, q @ r, p @ lower @ upper), (torch.eye(32).to(a).expand_as(a), a, a))


def test_qr_leaves_a_finished_column_alone(exported):
    a = doubles(5, 5).triu()
    a[4, 4] = math.inf
    assert_close(exported(lambda a: linalg.qr(a).Q, a)(a)[0], linalg.qr(a).Q)


def test_eigenvectors_of_tiny_blocks(exported):
    a = with_denormal_steps(36, torch.float64)
    values, v = exported(lambda a: tuple(linalg.eigh(a)), a)(a)
    assert_factorises(a, v, values, v.mH, linalg.eigvalsh(a))


def test_repeated_and_opposite_eigenvalues():
    torch.manual_seed(0)
    q = linalg.qr(torch.randn(7, 7, dtype=torch.complex128)).Q
    expected = torch.tensor([-2, -2, 0, 0, 1, 2, 2], dtype=torch.float64)
    a = q * expected @ q.mH
    values, v = thunderc.compile(model_of(lambda a: tuple(linalg.eigh(a))), (a,))(a)
    assert_close((values, v * values @ v.mH, v.mH @ v), (expected, a, torch.eye(7).to(a)), rtol=0, atol=1e-13)


def test_the_ex_forms_give_a_status(exported):
    def function(a):
        return linalg.cholesky_ex(a).info, linalg.inv_ex(a).info, *linalg.lu_factor_ex(a), linalg.det(a)

    a = torch.eye(6).repeat(4, 1, 1)
    a[1, 2, 2], a[2, 4, 4], a[3] = -1, 0, 1
    assert_close(exported(function, a)(a), function(a))


def pivots_from(a):
    return a.diagonal().int()


FAILURES = {
    "diagonal element 2 is zero": (lambda a: linalg.inv(a), 0),
    "solver failed": (lambda a: linalg.solve(a, a), 0),
    "minor of order 2": (lambda a: linalg.cholesky(a), -1),
    "element 2 of U": (lambda a: linalg.lu_factor(a)[0], 0),
    "svd.*non-finite": (lambda a: linalg.svdvals(a), math.nan),
    "eigh.*converge": (lambda a: linalg.eigvalsh(a), math.inf),
    "but one is 4": (lambda a: linalg.lu_solve(a, pivots_from(a), a), 4),
}


@pytest.mark.parametrize("message", FAILURES)
def test_a_call_fails_where_eager_raises(exported, message):
    function, middle = FAILURES[message]
    library = exported(function, torch.eye(3))
    assert_close(library(torch.eye(3))[0], function(torch.eye(3)))
    a = torch.tensor([1.0, middle, 1]).diag()
    with pytest.raises(RuntimeError):
        function(a)
    with pytest.raises(thunderc.Error, match=message):
        library(a)


REFUSALS = {
    "linalg_qr(v)": "expected a matrix or a batch",
    "linalg_det(torch.ops.aten.to(a, torch.float16))": "expected float32, float64 or a complex",
    "linalg_inv(wide)": "expected square matrices",
    "linalg_solve(a, wide)": "for the equation AX = B",
    "linalg_solve(a, v, left=False)": "B must hold matrices",
    "linalg_lu(a, pivot=False)": "without pivoting",
    "lu_unpack(a, v)": "pivots of dtype torch.int32",
    "linalg_tensorinv(a, 0)": "expected ind from 1 to 2",
    "linalg_tensorsolve(v, a)": "cannot give one of shape",
    "linalg_qr(a, 'raw')": "expected the mode",
    "orgqr(wide, v)": "does not go with reflectors",
    "ormqr(a, v, wide)": "cannot multiply",
    "linalg_polar(wide)": "at least as many rows",
    "linalg_eigh(a, 'X')": "expected UPLO",
    "linalg_lstsq(a, a, driver='lu')": "expected the driver",
    "linalg_lstsq(a, wide)": "for the equation AX = B",
}


@pytest.mark.parametrize("call", REFUSALS)
def test_a_refusal(library_of, capfd, call):
    head = 'def forward(self, a: "f32[3, 3]", wide: "f32[2, 3]", v: "f32[3]"):'
    with pytest.raises(subprocess.CalledProcessError):
        library_of(f"{head}\n    y = torch.ops.aten.{call}\n    return y\n")
    assert REFUSALS[call] in capfd.readouterr().err

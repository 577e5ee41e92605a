"""The leading singular vectors of a sparse matrix, by block Lanczos iteration."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from phenoweave.linalg.lanes import WIDTH
from phenoweave.linalg.products import product, transposed_product
from phenoweave.linalg.rows import float_type

Operator = Callable[[np.ndarray], np.ndarray]

_MOST_STEPS = 100


def truncated_svd(
    matrix: sparse.csr_matrix,
    k: int,
    *,
    centre: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    tolerance: float = 1e-3,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest singular values of ``matrix - centre``, and their right vectors (p × k).

    A row counts ``weights`` times. Fewer come back if the rank is lower. Each vector's residual
    is at most ``tolerance`` times its eigenvalue, and its largest entry is positive.
    """
    (n, p), dtype = matrix.shape, float_type(matrix)
    root = np.ones((n, 1), dtype) if weights is None else np.sqrt(weights).astype(dtype)[:, None]

    def forward(block: np.ndarray) -> np.ndarray:
        result = product(matrix, block)
        if centre is not None:
            result -= centre @ block
        return root * result

    def backward(block: np.ndarray) -> np.ndarray:
        result = transposed_product(matrix, root * block)
        if centre is not None:
            result -= np.outer(centre, root.T @ block)
        return result

    # Iterate on the shorter side, where keeping the basis orthogonal is cheap.
    first, second = (forward, backward) if p <= n else (backward, forward)
    squares, vectors = _lanczos(lambda x: second(first(x)), min(n, p), k, tolerance, dtype, seed)
    real = squares > 10 * np.finfo(dtype).eps * squares.max(initial=0)
    values, vectors = np.sqrt(squares[real]), vectors[:, real]
    if p > n:
        vectors = backward(vectors) / values
    if vectors.size:
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    return values, vectors.astype(dtype)


def _lanczos(
    apply: Operator, size: int, k: int, tolerance: float, dtype: type, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs of a positive semi-definite operator, largest first."""
    from scipy.linalg import eigh

    if size <= 2 * k + 8 * WIDTH:
        values, vectors = np.linalg.eigh(apply(np.eye(size, dtype=dtype)).astype(np.float64))
        return values[::-1][:k], vectors[:, ::-1][:, :k]

    rng = np.random.default_rng(seed)
    most = min(size, k + _MOST_STEPS * WIDTH)
    basis = np.empty((most, size), dtype)
    projected = np.zeros((most, most))
    block = rng.standard_normal((size, WIDTH)).astype(dtype)
    check_at = 2 * k
    for start in range(0, most, WIDTH):
        stop = min(start + WIDTH, most)
        basis[start:stop] = _orthonormal(block[:, : stop - start], basis[:start], rng).T
        block = apply(basis[start:stop].T)
        overlap = basis[:stop] @ block
        projected[start:stop, :stop] = overlap.T
        block -= basis[:stop].T @ overlap
        if stop >= min(check_at, most):
            values, mixes = eigh(projected[:stop, :stop], subset_by_index=(stop - k, stop - 1))
            residuals = np.linalg.norm(block @ mixes[start:stop].astype(dtype), axis=0)
            if np.all(residuals <= tolerance * values + np.finfo(dtype).eps * values[-1]):
                break
            check_at = int(1.15 * stop)
    return values[::-1], basis[:stop].T @ mixes[:, ::-1].astype(dtype)


def _orthonormal(block: np.ndarray, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal columns for a block, also orthogonal to the rows of ``basis``."""
    columns, triangle = np.linalg.qr(block)
    lengths = np.abs(np.diag(triangle))
    spent = lengths <= 1e-5 * lengths.max()  # the operator's range has run out: go on at random
    columns[:, spent] = rng.standard_normal((len(columns), spent.sum()))
    for _ in range(2):
        before = np.linalg.norm(columns, axis=0)
        columns, triangle = np.linalg.qr(columns - basis.T @ (basis @ columns))
        if np.all(np.abs(np.diag(triangle)) > 0.7 * before):  # little was cancelled
            break
    return columns

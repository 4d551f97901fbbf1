"""Users' graphs, as checked sparse matrices."""

from typing import Any

import numpy as np

from ..runtime.errors import HardmodeError

MAX_NODES = 2_000_000


def as_adjacency(weights: Any) -> Any:
    """A CSR array of floats without its diagonal."""
    from scipy import sparse

    try:
        given = weights if sparse.issparse(weights) else np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise HardmodeError(f"The adjacency must be a matrix of numbers: {error}.") from None
    if given.ndim != 2 or given.shape[0] != given.shape[1] or not 0 < given.shape[0] <= MAX_NODES:
        raise HardmodeError(f"The adjacency must be square, with 1 to {MAX_NODES:,} nodes, not of shape {given.shape}.")
    matrix = sparse.coo_array(given, dtype=float)
    for at in np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data >= 0)))[:1]:
        raise HardmodeError(
            f"The adjacency holds {matrix.data[at]:g} in row {matrix.row[at]}, column {matrix.col[at]}. "
            "Give weights of 0 or more, with 0 between nodes that are not neighbours."
        )
    adjacency = sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
    uneven = sparse.coo_array(abs(adjacency - adjacency.T) > 1e-6 * (adjacency + adjacency.T))
    for row, column in zip(uneven.row[:1], uneven.col[:1], strict=True):
        raise HardmodeError(
            f"The adjacency must be symmetric, but row {row}, column {column} is {adjacency[row, column]:g} and its "
            f"mirror {adjacency[column, row]:g}. Give the mean of the matrix and its transpose."
        )
    adjacency = sparse.csr_array((adjacency + adjacency.T) / 2)
    adjacency.eliminate_zeros()
    return adjacency

"""Joining items into groups that must stay on one side of a split."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def joined(*keys: np.ndarray) -> np.ndarray:
    """Number rows from 0, in order, so that two which agree in any key have one number."""
    firsts = []
    for key in keys:
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    count = len(keys[0])
    return components(np.tile(np.arange(count), len(keys)), np.concatenate(firsts), count)


def components(first: np.ndarray, second: np.ndarray, nodes: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (nodes, nodes))
    return connected_components(graph, directed=False)[1]

"""`Features.sums` in Triton. A program keeps a tile of queries and entities in its registers."""

import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from kgc_core.kernels.features import BLOCK, Features

QUERIES, ENTITIES = 32, 128


@triton.jit  # type: ignore[untyped-decorator]
def sum_features(
    columns: tl.tensor,
    rows: tl.tensor,
    taps: tl.tensor,
    query_terms: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    queries: int,
    entities: int,
    FEATURES: tl.constexpr,
    QUERIES: tl.constexpr,
    ENTITIES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write one tile of the sums into out (queries, entities).

    `queries` and `entities` are whole numbers of tiles, so no load or store needs a mask.
    """
    e = tl.program_id(0) * ENTITIES + tl.arange(0, ENTITIES)
    q = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    total = tl.zeros((QUERIES, ENTITIES), tl.float32)
    for first in range(0, FEATURES, BLOCK):
        block_sum = tl.zeros((QUERIES, ENTITIES), tl.float32)
        for within in range(BLOCK):
            i = first + within
            x = columns + tl.load(rows + i) * entities + e
            candidate_term = tl.load(taps + 3 * i) * tl.load(x)
            candidate_term += tl.load(taps + 3 * i + 1) * tl.load(x + entities)
            candidate_term += tl.load(taps + 3 * i + 2) * tl.load(x + 2 * entities)
            z = candidate_term[None, :] + tl.load(query_terms + i * queries + q)[:, None]
            block_sum += tl.load(weights + i) * tl.where(z < 0, 0.0, z)
        total += block_sum
    tl.store(out + q[:, None].to(tl.int64) * entities + e[None, :], total)


def filter_sums(table: Tensor, features: Features) -> Tensor:
    """Return the sums (B, E) for candidates (E, k) and padded features."""
    rows, taps, query_terms, weights = features
    columns = F.pad(table.T, (0, -len(table) % ENTITIES, 0, 2))
    padded = F.pad(query_terms, (0, -query_terms.shape[1] % QUERIES))
    queries = padded.shape[1]
    entities = columns.shape[1]
    out = table.new_empty(queries, entities)
    inputs = [part.contiguous() for part in (columns, rows, taps, padded, weights)]
    sum_features[entities // ENTITIES, queries // QUERIES](
        *inputs, out, queries, entities, len(rows), QUERIES, ENTITIES, BLOCK
    )
    return out[: query_terms.shape[1], : len(table)]

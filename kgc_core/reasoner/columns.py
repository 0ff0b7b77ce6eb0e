"""The figures of evidence that `gathering` counts, by column, and the kinds that they belong to."""

# Peers. For each fact of the query's entity: the share, of the others who have that fact, that
# have the candidate as an answer.
PEERS_BEST, PEERS_SECOND, PEERS_SQUARES = 0, 1, 2
PEERS_LIFT = 3  # the sum of share * log(share / popularity), where that is positive
PEERS_NEAREST = 4  # the share of the most similar peers that have it

# Look-alikes. For each fact of the candidate: the share of its holders that are known answers
# (precision), and the share of the known answers that hold it (recall).
ALIKE_BEST, ALIKE_SECOND, ALIKE_SQUARES = 5, 6, 7  # of precision
ALIKE_SUM, ALIKE_MAX = 8, 9  # of precision times recall

# Path rules, with PER_LENGTH columns for each length of body.
PATHS, PER_LENGTH = 10, 7
BEST, SECOND = 0, 1  # the two highest confidences
PATH_SUM = 2  # the sum of confidences over all paths
WALK = 3  # the same, weighted by each path's probability in a random walk
PRECISION = 4  # the highest share of hits among a rule's cases
WALK_BACK = 5  # as WALK, for a walk from the candidate
NEARNESS = 6  # the sum over all paths, with or without a rule, of both walks' geometric mean


def evidence_count(max_length: int) -> int:
    return PATHS + PER_LENGTH * max_length


def kinds(max_length: int) -> list[str]:
    """Return the kind of evidence in each column."""
    peers, look_alikes = ["peers"] * ALIKE_BEST, ["look-alikes"] * (PATHS - ALIKE_BEST)
    return peers + look_alikes + ["link"] * PER_LENGTH + ["chains"] * PER_LENGTH * (max_length - 1)

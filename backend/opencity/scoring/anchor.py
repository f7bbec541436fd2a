"""The scores at which a phrase's colours begin and are full, whatever the scene holds.

A ramp that is stretched to the scene makes some place glow for any phrase. So it is tied to the *lead*: how
much more similar a place is to the phrase than to the background words.
"""

import math

import numpy as np

from opencity.cloud.reader import StoredCloud
from opencity.options import packaged
from opencity.scoring.query import Scorer

LARGEST_CELL = 10
"""It is in metres. A larger cell mixes so many things that its mean stays far below a full lead."""


def score_anchor(scorer: Scorer, cloud: StoredCloud, cell_size: float = 1) -> tuple[float, float] | None:
    """Return the scores of no clear lead and of a full one, or None where only the order has meaning.

    That is so for comparisons and opposites, for whole views and crops, and for a model whose leads have not
    been measured. benchmarks/ramps.py measures them.
    """
    query = scorer.query
    leads = packaged("models")["leads"].get(f"model {cloud.manifest.model.id}")
    pooled = set(scorer.levels) <= cloud.manifest.properties.pooled_levels
    if not leads or not pooled or query.compares or query.legend or cell_size > LARGEST_CELL:
        return None
    positives = len(query.positive)
    similarities = np.zeros((2, positives + len(query.negative)))
    # Equation 2 averages the phrases, which dilutes a place that matches only one of them.
    similarities[:, :positives] = np.array(leads)[:, None] / math.sqrt(positives)
    low, high = query.scores(similarities).tolist()
    return low, high

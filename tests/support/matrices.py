"""Generated tables as users x items matrices."""

import numpy as np
from scipy import sparse

from whitebox_daemon.generated import generate_ratings


def rating_matrix(users, items, ratings, *, weighted=False, **options):
    frame = generate_ratings(users, items, ratings, **options)
    values = frame["rating"] if weighted else np.ones(len(frame))
    return sparse.csr_array((values, (frame["user"] - 1, frame["item"] - 1)), dtype=np.float32)

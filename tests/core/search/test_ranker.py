"""The stored form of `Ranker`."""

import io

import numpy as np

from skillcull.core.search.ranker.model import get_ranker_key, load_ranker, save_ranker
from skillcull.core.utils.object_store import ObjectStore

ARRAYS = {
    "names": ["deploy"],
    "leanings": [0.5, -0.5],
    "centres": [[0.25]],
    "terms": [7],
    "voted_for": [0],
    "shares": [0.75],
    "strength": 1.0,
}


def test_a_ranker_is_loaded_and_saved_with_the_stored_keys(tmp_path):
    store, file = ObjectStore(tmp_path), io.BytesIO()
    np.savez_compressed(file, **ARRAYS)
    ranker = load_ranker(store, f"ranker-{store.save_file(file.getvalue(), 16)}")
    arrays = ranker.biases, ranker.centroids, ranker.vote_indexes, ranker.vote_shares
    assert [array.tolist() for array in arrays] == [[0.5, -0.5], [[0.25]], [0], [0.75]]

    content = store.read_object(get_ranker_key(save_ranker(store, ranker)))
    with np.load(io.BytesIO(content)) as saved:
        assert {key: array.tolist() for key, array in saved.items()} == ARRAYS

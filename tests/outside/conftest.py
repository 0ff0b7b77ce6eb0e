import warnings

import pytest

from tests.helpers import dataset_of


@pytest.fixture
def toy():
    """Five entities, of which train lacks e. The test facts are not in sorted order."""
    return dataset_of(["a r b", "b r c", "c s d"], ["b s a"], ["d s e", "a r d", "a r c"])


@pytest.fixture(autouse=True)
def quiet_verdict():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This run is (no|not clearly) better")
        yield

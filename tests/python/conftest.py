import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """No test writes to the user's own cache of datasets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPS_CACHE", str(tmp_path_factory.mktemp("caches")))
        yield

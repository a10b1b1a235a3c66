import pytest

from tests.datasets.samples import run


@pytest.fixture
def data(tmp_path):
    """A folder for a dataset, deep enough that no other test's images are near it."""
    folder = tmp_path / "home" / "data"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def result(data, out):
    """Converts the dataset, or a source of one's choice."""
    return lambda source=data, **options: run(source, out, **options)

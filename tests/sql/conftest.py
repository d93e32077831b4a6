import pytest

from treecc.verify.runners import engines
from treecc.verify.runners.server import connected

ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "spark")
_URL_FIXTURES = {"postgres": "postgres_url", "mysql": "mariadb_url"}


@pytest.fixture(params=ENGINES)
def where(request):
    """The keywords that make `verify_model` run on one of the five engines."""
    name = request.param
    if name == "spark":
        return {"targets": [name], "spark": request.getfixturevalue("spark")}
    if name in _URL_FIXTURES:
        return {"targets": [name], "url": request.getfixturevalue(_URL_FIXTURES[name])}
    return {"targets": [name]}


@pytest.fixture
def engine(where):
    if "spark" in where:
        yield engines.Spark(where["spark"])
    else:
        opened = connected(where["url"]) if "url" in where else engines.embedded(*where["targets"])
        with opened as database:
            yield database

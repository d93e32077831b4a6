from contextlib import closing

import pytest

from support import other_engines
from support.sql_tables import OtherTable, SparkTable, UserDatabase

SERVERS = ("postgres", "mariadb", "mysql")


def _opened(request, folder):
    name = request.param
    url = request.getfixturevalue(f"{name}_url") if name in SERVERS else f"{name}:///{folder}/t.db"
    return closing(UserDatabase(url))


@pytest.fixture(params=["sqlite", "duckdb", *SERVERS])
def by_url(request, tmp_path):
    """A database that has a URL."""
    with _opened(request, tmp_path) as database:
        yield database


@pytest.fixture(params=["sqlite", "duckdb", *SERVERS, "spark", *other_engines.NAMES])
def database(request, tmp_path):
    if request.param == "spark":
        yield SparkTable(request.getfixturevalue("spark"))
    elif request.param in other_engines.NAMES:
        yield OtherTable(request.getfixturevalue(request.param))
    else:
        with _opened(request, tmp_path) as opened:
            yield opened

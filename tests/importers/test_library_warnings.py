import warnings
from concurrent.futures import ThreadPoolExecutor

from treecc.importers.library_warnings import ignoring_warnings


def test_only_the_importing_thread_is_silenced():
    with (
        warnings.catch_warnings(record=True, action="always") as seen,
        ThreadPoolExecutor() as pool,
    ):
        with ignoring_warnings():
            warnings.warn("importing", stacklevel=1)
            pool.submit(warnings.warn, "elsewhere").result()
        warnings.warn("afterwards", stacklevel=1)
    assert [str(warning.message) for warning in seen] == ["elsewhere", "afterwards"]


def test_overlapping_imports_leave_the_filters_as_they_were():
    before = list(warnings.filters)
    first, second = ignoring_warnings(), ignoring_warnings()
    with ThreadPoolExecutor(1) as other_thread:
        first.__enter__()
        other_thread.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other_thread.submit(second.__exit__, None, None, None).result()
    assert warnings.filters == before

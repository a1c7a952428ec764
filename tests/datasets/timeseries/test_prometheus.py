import pytest

from loadeval.core.errors import InputError
from loadeval.datasets.timeseries.prometheus import is_range_query, read_range_query
from tests.datasets.helpers import range_query


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (range_query(), "matched no series"),
        (range_query(({}, [(0, 1)]), kind="vector"), "query_range"),
        (range_query(({}, [(0, 1)]), ({}, [(0, 2)])), "same labels"),
        (range_query(({}, [(0, "many")])), r"not a Prometheus range query.*values\[0\]"),
        (range_query(({}, [(0, 1e99)])), "past the limit"),
        (range_query(({}, [(0, 1), (10**6, 1)])), "years apart"),
        (range_query(({}, [(0, 1)]))[:-5], "not a Prometheus range query"),
        ('{"status": "error", "errorType": "bad_data", "error": "parse error"}', "parse error"),
    ],
)
def test_bad_range_queries_name_the_cause(write, text, message):
    path = write(text)
    assert is_range_query(path)
    with pytest.raises(InputError, match=message):
        read_range_query(path)


def test_rows_of_json_are_not_taken_for_a_range_query(write):
    assert not is_range_query(write('{"time": 0, "status": "success", "data": 1}'))

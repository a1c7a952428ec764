from datetime import UTC, datetime

import pytest

from loadeval.messages.times import Calendar, zone_named


def test_times_are_right_across_a_daylight_saving_change():
    """Berlin put its clocks back from 03:00 to 02:00 on 27 October 2030, at 01:00 UTC."""
    calendar = Calendar(datetime(2030, 10, 27, 0, 30, tzinfo=UTC), "Europe/Berlin")
    assert [calendar(hours * 3600) for hours in (0, 1, 24)] == [
        "2030-10-27 02:30:00 UTC+02:00",
        "2030-10-27 02:30:00 UTC+01:00",
        "2030-10-28 01:30:00 UTC+01:00",
    ]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Asia/Beijing", "did you mean Asia/Shanghai"),
        ("tokio", "did you mean Asia/Tokyo"),
        ("Asia", "write it like"),
        ("../etc", "write it like"),
        ("+25:00", "write it like"),
        ("", "write it like"),
    ],
)
def test_an_unknown_zone_is_refused_with_advice(name, advice):
    with pytest.raises(ValueError, match=f"is not a time zone; {advice}"):
        zone_named(name)

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events


def build_edits(times):
    return [
        {"session": "a", "time": time, "actor": "student", "event": "edit", "text": str(index)}
        for index, time in enumerate(times)
    ]


def read_seconds(times, **options):
    return read_events({"path": build_edits(times), **options}).events["time"].to_pylist()


@pytest.mark.parametrize(
    "times",
    [
        [0.1, 90.6],
        ["0,1", "90,6"],
        [1743429599.123456, 1743429689.623456],
        [1743429599123, 1743429689623],
        ["1743429599123456", "1743429689623456"],
        [1743429599123456000, 1743429689623456000],
        ["2025-03-31T13:59:59Z", "2025-03-31T14:01:29.5Z"],
        ["2025-03-31T13:59:59Z", "2025-03-31 19:31:29,500+05:30"],
        ["2025-03-31T13:59:59Z", 1743429689.5],
        ["2025-03-30 02:59:59+0200", "2025-03-30 04:01:29.5+0300"],
        ["31/03/2025 23:59:59", "01/04/2025 00:01:29.5"],
        ["3/31/25 11:59:59 PM", "4/1/25 12:01:29.5 AM"],
        ["03.04.2025 23:59:59", "04.04.2025 0:01:29.5"],
        ["2025/03/04 23:59:59", "2025/03/05 00:01:29.5"],
        ["31 Mar 2025 23:59:59", "April 1, 2025, 12:01:29.5 am"],
        ["31-Mar-25 23:59:59", "Tue Apr  1 00:01:29.5 2025"],
        ["Mon Mar 31 2025 15:59:59 GMT+0200 (CEST)", "2025-03-31 14:01:29.5 UTC"],
        ["2025-03-31 14:59:59 UTC +01:00", "2025-03-31 15:01:29.5 CET+1"],
        ["2025-03-31 14:59:59 (UTC+01:00)", "2025-03-31 13:01:29.5 UTC−01:00"],
        ["20250331T135959Z", "20250331T150129.5+0100"],
        ["59:00.25", "60:30,75"],
        ["0:59:59", "1:01:29.5"],
        ["12:59:59 PM", "1:01:29.5 PM"],
        [datetime(2025, 3, 31, 23, 59, 59), datetime(2025, 4, 1, 0, 1, 29, 500000)],
        [timedelta(seconds=1), timedelta(seconds=91.5)],
    ],
)
def test_every_time_format_gives_the_same_seconds(times):
    assert read_seconds(times) == [0, 90.5]


def test_timestamp_and_duration_columns_give_the_same_seconds():
    timestamps = pd.to_datetime(["2025-03-30 00:59:59", "2025-03-30 01:01:29.5"], format="ISO8601")
    local = timestamps.tz_localize(UTC).tz_convert("Europe/Helsinki")
    for times in (timestamps, timestamps.as_unit("ns"), local, timestamps - timestamps[0]):
        frame = pd.DataFrame(build_edits([0, 1])).assign(time=times)
        assert read_events(frame).events["time"].to_pylist() == [0, 90.5]


@pytest.mark.parametrize(
    ("times", "setting", "value", "expected"),
    [
        (["03/04/2025 10:00", "04/04/2025 10:00"], "date_order", "day_first", 86400),
        (["03/04/2025 10:00", "04/04/2025 10:00"], "date_order", "month_first", 31 * 86400),
        ([0, 200, 450, 900_000], "time_unit", "milliseconds", 900),
        ([0, 200, 450, 900_000], "time_unit", "seconds", 900_000),
        ([45747.5, 45747.75], "time_unit", "days", 6 * 3600),
        (["01:00", "02:30"], "time_unit", "seconds", 90),
        (["01:00", "02:30"], "time_unit", "minutes", 5400),
        (["2025-03-31 10:00:00", "2025-03-31T07:00:05Z"], "timezone", "Europe/Helsinki", 5),
        (["2025-11-02 01:59 EDT", "2025-11-02 01:00 EST"], "timezone", "America/New_York", 60),
    ],
)
def test_ambiguous_time_requires_the_option_that_the_error_names(times, setting, value, expected):
    with pytest.raises(InputError, match=f"{setting}:"):
        read_seconds(times)
    assert read_seconds(times, **{setting: value})[-1] == expected


@pytest.mark.parametrize(
    ("day", "local_times", "minutes"),
    [
        ("03-30", ["02:50", "04:10"], [0, 20]),
        ("10-26", ["02:50", "03:50", "03:10", "04:10"], [0, 60, 80, 140]),
        ("10-26", ["03:50", "03:10"], [0, 20]),
        ("10-26", ["02:50", "03:10"], [0, 20]),
        ("10-26", ["03:50", "04:10"], [0, 20]),
        ("10-26", ["04:10", "03:55", "03:45"], [0, 10, 25]),
    ],
)
def test_elapsed_time_is_correct_across_daylight_saving_changes(day, local_times, minutes):
    times = [f"2025-{day} {time}:00" for time in local_times]
    assert read_seconds(times, timezone="Europe/Helsinki") == [60 * minute for minute in minutes]


@pytest.mark.parametrize(
    ("day", "local_times", "zone"),
    [
        ("2024-11-03", ["01:57", "01:59", "01:02"], "America/Chicago"),
        ("2024-03-10", ["01:57", "01:59", "03:02"], "America/Chicago"),
        ("2024-10-27", ["03:57", "03:59", "03:02"], "Europe/Helsinki"),
    ],
)
def test_session_across_a_daylight_saving_change_requires_timezone(day, local_times, zone):
    times = [f"{day} {time}:00" for time in local_times]
    with pytest.raises(InputError, match=r"row 3: .* daylight saving.* timezone:"):
        read_seconds(times)
    assert read_seconds(times, timezone=zone) == [0, 120, 300]
    assert read_seconds([time.replace(day, "2024-06-12") for time in times])[-1] > 3000


@pytest.mark.parametrize(
    "local_times",
    [
        ["03:01", "03:04", "03:55", "03:58"],
        ["02:55", "03:02", "03:05", "03:20", "03:35", "03:50", "03:58"],
        ["03:02", "03:20", "03:35", "03:50", "03:58", "04:05"],
    ],
)
def test_repeated_hour_in_a_log_sorted_by_local_time_is_rejected(local_times):
    times = [f"2025-10-26 {time}:00" for time in local_times]
    with pytest.raises(InputError, match=r"row \d: .* daylight saving.* timezone:"):
        read_seconds(times)
    with pytest.raises(InputError, match=r"row \d: the time came twice"):
        read_seconds(times, timezone="Europe/Helsinki")
    other_day = [time.replace("10-26", "10-14") for time in times]
    assert read_seconds(times, timezone="UTC") == read_seconds(other_day)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2025-03-30 03:30:00"], "does not exist in timezone: Europe/Helsinki"),
        ([f"2025-10-26 {time}:00" for time in ("02:50", "03:30", "04:10")], "twice"),
        (["2025-03-31"], "is not a time"),
        (["2025-02-30 10:00:00"], "is not a time"),
        (["2025-03-31 10:00:00 UTC 01:00"], "is not a time"),
        (["31/03 10:00:00"], "is not a time"),
        ([float("inf")], "too large"),
        (["23:59:00", "00:01:00"], "midnight"),
        ([0, 1743429599], "row 2: the time is a time with a zone.*time elapsed in events, row 1"),
        (["1990-01-01 00:00:00", "2025-01-01 00:00:00"], "more than 10 years"),
        ([5, 5, 5], "No time passes"),
    ],
)
def test_invalid_time_raises_an_error_with_the_cause(times, message):
    with pytest.raises(InputError, match=message):
        read_seconds(times, timezone="Europe/Helsinki")

"""Checks of times that need a complete session: time bases, daylight-saving folds and units."""

from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import NoReturn
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Integers, Mask
from turncraft.tabular.times import DAY, EPOCH, HOUR, MINUTE, SECOND, SERIAL_DAYS, Clock
from turncraft.turn_taking.ingest.limits import MAX_SESSION_YEARS
from turncraft.turn_taking.ingest.ordering import EventSortKeys, find_group_starts
from turncraft.turn_taking.ingest.row_kinds import TYPING_KINDS

# A smaller backward step between rows is not evidence of a daylight-saving change.
MAX_JITTER_MICROS = 5 * MINUTE
# The longest pause between two events that is assumed to span such a change.
MAX_PAUSE_MICROS = 15 * MINUTE

_CLOCK_DESCRIPTIONS = {
    Clock.ELAPSED: "time elapsed",
    Clock.TIME_OF_DAY: "a time without a date",
    Clock.LOCAL: "a date and time without a zone",
    Clock.UNIVERSAL: "a time with a zone, or an epoch time",
}


def resolve_clocks(rows: pa.Table, keys: EventSortKeys) -> EventSortKeys:
    """Check that each session has one time base. Return `keys` with repeated hours resolved."""
    clocks = keys.get_column(rows, "_clock")
    clocks = clocks * (clocks != Clock.ELAPSED_IN_UNSTATED_UNIT.value)  # ELAPSED is 0.
    for index in np.flatnonzero(find_group_starts(clocks) & ~find_group_starts(keys.session))[:1]:
        previous, current = clocks[index - 1], clocks[index]
        remedy = "Write them in one way, or set time_unit:."
        if {previous, current} == {Clock.LOCAL, Clock.UNIVERSAL}:
            remedy = "Set timezone: in the config."
        location = _format_location(rows, keys.row_index[index - 1])
        message = f"is {_CLOCK_DESCRIPTIONS[current]}, but the same session has "
        message += f"{_CLOCK_DESCRIPTIONS[previous]} in {location}. {remedy}"
        _raise_time_error(rows, keys.row_index[index], message)
    if (is_local := clocks == Clock.LOCAL.value).any():
        local_keys = keys[is_local & ~keys.has_kind(TYPING_KINDS)]
        _check_daylight_saving(rows, local_keys)
        _check_interleaved_hours(rows, local_keys)
    if not rows["_repeat"].to_numpy().any():
        return keys
    shifts = keys.get_column(rows, "_repeat") * np.int64(MINUTE)
    micros = keys.micros.copy()
    for session in np.unique(keys.session[shifts > 0]):
        indices = np.arange(*np.searchsorted(keys.session, [session, session + 1]))
        micros[indices] += shifts[indices] * _infer_folds(rows, keys[indices], shifts[indices])
    return replace(keys, micros=micros)


def _check_daylight_saving(rows: pa.Table, keys: EventSortKeys) -> None:
    """Raise `InputError` if consecutive rows without a zone span a daylight-saving change."""
    steps = np.diff(keys.micros, prepend=0) * ~find_group_starts(keys.segment)
    # In a newest-first file, the clock's backward step is a forward step between rows.
    is_newest_first = np.bincount(keys.segment, np.sign(steps))[keys.segment] < -1
    is_backward = (steps < -MAX_JITTER_MICROS) | is_newest_first & (steps > MAX_JITTER_MICROS)
    is_long = (np.abs(steps) > HOUR) & (np.abs(steps) <= HOUR + MAX_PAUSE_MICROS)
    indices = np.flatnonzero(is_backward | is_long)
    first, last = np.sort([keys.micros[indices - 1], keys.micros[indices]], axis=0) // HOUR
    row_indices = keys.row_index[indices]
    _check_transitions(rows, row_indices[last == first], first[last == first], 1)
    _check_transitions(rows, row_indices[last == first + 2], first[last == first + 2] + 1, -1)


def _check_interleaved_hours(rows: pa.Table, keys: EventSortKeys) -> None:
    """Raise `InputError` if a session could span a repeated hour in a log sorted by local time.

    Such a log has no backward step. The session then has events near both ends of that hour.
    """
    keys = keys[_is_at_night(keys.micros // HOUR)]
    keys = keys[np.lexsort((keys.micros, keys.session))]
    hours = keys.micros // HOUR
    starts = np.flatnonzero(find_group_starts(keys.session, hours))
    spans = np.maximum.reduceat(keys.micros, starts) - keys.micros[starts]
    starts = starts[HOUR - spans <= MAX_PAUSE_MICROS]
    _check_transitions(rows, keys.row_index[starts], hours[starts], 1)


def _is_at_night(hours: Integers) -> Mask:
    """Clocks change between 22:00 and 04:00."""
    return np.asarray((hours + 2) % 24 < 6)


def _check_transitions(rows: pa.Table, indices: Integers, hours: Integers, sign: int) -> None:
    """Raise `InputError` if a zone repeats (`sign` 1) or skips (-1) the hour of one of the rows."""
    for hour in np.unique(hours[_is_at_night(hours)]).tolist():
        if sign in _find_transitions(hour):
            message = (
                "is at a change of daylight saving, and has no offset. Set the log's zone in "
                "the config, as in timezone: Europe/Berlin, or timezone: UTC if it has none."
            )
            _raise_time_error(rows, indices[hours == hour][0], message)


@cache
def _find_transitions(hour: int) -> set[int]:
    """Return a set with 1 if some time zone repeats the local `hour`, and -1 if one skips it."""
    middle = (EPOCH + timedelta(hours=hour, minutes=30)).replace(tzinfo=None)
    signs = set()
    for zone in _load_time_zones():
        first, second = (zone.utcoffset(middle.replace(fold=fold)) for fold in (0, 1))
        if first is not None and second is not None and first != second:
            signs.add(1 if first > second else -1)
    return signs


@cache
def _load_time_zones() -> list[ZoneInfo]:
    return list(map(ZoneInfo, available_timezones()))


def _infer_folds(rows: pa.Table, session: EventSortKeys, shifts: Integers) -> Integers:
    """Return 1 for rows after the end of daylight saving, which shows as a backward step."""
    is_ambiguous = shifts > 0
    micros, shift, segments = session.micros, shifts.max(), session.segment
    is_backward = np.r_[False, np.diff(micros) < -MAX_JITTER_MICROS] & ~find_group_starts(segments)
    affected = np.unique(segments[is_ambiguous])
    if np.array_equal(segments[is_backward], affected) and is_ambiguous[is_backward].all():
        return np.asarray(np.cumsum(is_backward) > np.searchsorted(affected, segments), np.int64)
    first, last = micros[is_ambiguous].min(), micros[is_ambiguous].max()
    has_earlier = np.any((micros < first) & (micros > first - shift))
    has_later = np.any((micros > last) & (micros < last + 2 * shift))
    # Sorting by local time hides the backward step. `pause` is the gap that would span the change.
    pause, gaps = shift - (last - first), np.diff(np.sort(micros[is_ambiguous]))
    may_span = pause <= MAX_PAUSE_MICROS or np.any(pause < gaps)
    if may_span or (has_earlier and has_later) or (is_backward.any() and pause < shift / 2):
        message = (
            "came twice at the end of daylight saving, and the row order does not determine which "
            "is meant. Export the times in UTC or with offsets, or add the session to exclude:."
        )
        _raise_time_error(rows, session.row_index[is_ambiguous][0], message)
    return np.full(len(session), has_later, np.int64)


def check_durations(rows: pa.Table, first_events: EventSortKeys, durations: Integers) -> None:
    """Raise `InputError` if one of the sessions' `durations`, in microseconds, is implausible."""
    has_no_date = first_events.get_column(rows, "_clock") == Clock.TIME_OF_DAY.value
    for index in first_events.row_index[has_no_date & (durations > 12 * HOUR)]:
        _raise_time_error(rows, index, "has no date, and its session may pass midnight. Add dates.")
    for index in first_events.row_index[durations > MAX_SESSION_YEARS * 365 * DAY]:
        message = f"is more than {MAX_SESSION_YEARS} years before its session's last event."
        _raise_time_error(rows, index, f"{message} Correct it, or set time_unit: in the config.")


def infer_time_units(
    rows: pa.Table, keys: EventSortKeys, starts: Integers, durations: Integers
) -> pa.Array:
    """Return the likely time unit of each session, whose first events are at `starts`."""
    is_unitless = keys[starts].get_column(rows, "_clock") == Clock.ELAPSED_IN_UNSTATED_UNIT.value
    is_slow = is_unitless & (durations > 4 * HOUR)
    if is_slow.any():
        gaps = np.diff(keys.micros, prepend=0) * ~find_group_starts(keys.session)
        long_count, gap_count = (np.add.reduceat(m, starts) for m in (gaps >= MINUTE, gaps > 0))
        is_slow &= 2 * long_count > gap_count
    start_seconds = keys.micros[starts] / SECOND
    is_serial_date = (start_seconds >= SERIAL_DAYS[0]) & (start_seconds < SERIAL_DAYS[1])
    is_serial_date &= is_unitless & (durations < SECOND)
    units = np.select([is_slow, is_serial_date], ["milliseconds", "days"], "seconds")
    return pa.array(units, pa.string(), mask=durations == 0)


def _format_location(rows: pa.Table, index: int) -> str:
    return f"{rows['_file'][index].as_py()}, row {rows['_row'][index]}"


def _raise_time_error(rows: pa.Table, index: int, message: str) -> NoReturn:
    raise InputError(f"{_format_location(rows, index)}: the time {message}")

"""Parses numbers, timestamps and formatted dates into whole microseconds."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from enum import IntEnum
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy from dateutil import parser

from turncraft.tabular.numbers import try_cast_numbers, try_parse_numbers
from turncraft.tabular.options import TimeOptions
from turncraft.tabular.raw_batch import (
    Floats,
    Integers,
    Mask,
    RawBatch,
    convert_to_mask,
    encode_dictionary,
    is_text,
)

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
MICROS_PER_UNIT = {
    "microseconds": 1,
    "milliseconds": 1000,
    "seconds": SECOND,
    "minutes": MINUTE,
    "days": DAY,
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The spreadsheet serial numbers of 1970-01-01 and 2100-01-01.
SERIAL_DAYS = (25569, 73051)

_DATE_AND_TIME = (
    r"^\s*(?P<date>.*?\d.*?[T ,_]|)\s*(?P<hour>\d+):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?\s*(?P<suffix>[^\d:.,].*?|\d{4}|)\s*$"
)
_ISO_BASIC = r"^\s*(\d{4})(\d\d)(\d\d)[T _](\d\d)(\d\d)(\d\d)"
# Only seconds have a fraction, so these two fields are minutes and seconds.
_MINUTES_AND_SECONDS = r"^\s*(?P<minutes>\d{1,6}):(?P<seconds>[0-5]\d[.,]\d+)\s*$"
_YEAR_LAST_DATE = re.compile(r"(?<![\d./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|(?<!-)\d\d)(?!\d)")
_INVALID_TIME = "is not a time. Write seconds, or a date and time such as 2025-03-31 14:05:09."


class Clock(IntEnum):
    """The reference point of a time. Times on different clocks cannot be compared."""

    ELAPSED = 0
    ELAPSED_IN_UNSTATED_UNIT = 1
    TIME_OF_DAY = 2
    LOCAL = 3
    UNIVERSAL = 4


class ParsedTimes(NamedTuple):
    """One time for each row.

    Attributes:
        micros: Microseconds since the reference point of the row's clock.
        clock: Each row's `Clock`.
        fold_minutes: For a local time that daylight saving repeats, the minutes from its first
            occurrence, which `micros` assumes, to its second. Otherwise 0.
    """

    micros: Integers
    clock: NDArray[np.int8]
    fold_minutes: NDArray[np.int8]

    @classmethod
    def from_micros(cls, clock: Clock | NDArray[np.int8], micros: Integers) -> ParsedTimes:
        """Return unambiguous times on `clock`, which is one value or one for each row."""
        return cls(micros, np.full(len(micros), clock, np.int8), np.zeros(len(micros), np.int8))

    def filter_rows(self, mask: Mask) -> ParsedTimes:
        """Return the rows where `mask` is true."""
        return ParsedTimes(self.micros[mask], self.clock[mask], self.fold_minutes[mask])

    def set_rows(self, mask: Mask, times: ParsedTimes) -> None:
        """Overwrite the rows where `mask` is true with `times`."""
        self.micros[mask], self.clock[mask], self.fold_minutes[mask] = times


class _AmbiguousTimeError(Exception):
    """A time that cannot be parsed without an option, which the message names."""


def parse_times(batch: RawBatch, name: str, options: TimeOptions) -> ParsedTimes:
    """Parse column `name`. With `options.timezone`, local times are converted to UTC.

    Raises `InputError` for a time that is missing or invalid, or ambiguous under `options`.
    """
    column = batch.columns[name]
    if pa.types.is_timestamp(column.type):
        times = _convert_timestamps(batch, name, column)
    elif pa.types.is_duration(column.type):
        batch.raise_for_invalid_rows(batch.is_blank(name), name, _INVALID_TIME)
        micros = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        times = ParsedTimes.from_micros(Clock.ELAPSED, micros.to_numpy())
    elif (values := try_cast_numbers(batch, name)) is not None:
        times = _convert_numbers(batch, name, values, options)
    elif (timestamps := _try_cast_iso_timestamps(column)) is not None:
        times = _convert_timestamps(batch, name, timestamps)
    else:
        times = _parse_text(batch, name, options)
    return _convert_to_utc(batch, name, times, options.timezone)


def _try_cast_iso_timestamps(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if is_text(column) and (pc.min(pc.binary_length(column)).as_py() or 0) > len("2025-03-31"):
        for zone in ("UTC", None):
            try:
                # A cast that fails is slow, so try a few cells first.
                column[:16].cast(pa.timestamp("ns", zone))
                return column.cast(pa.timestamp("ns", zone))
            except pa.ArrowInvalid:
                continue
    return None


def _convert_timestamps(batch: RawBatch, name: str, timestamps: pa.ChunkedArray) -> ParsedTimes:
    batch.raise_for_invalid_rows(convert_to_mask(timestamps.is_null()), name, _INVALID_TIME)
    counts = timestamps.cast(pa.int64()).to_numpy()
    micros_per_unit = {"s": SECOND, "ms": 1000, "us": 1}.get(timestamps.type.unit)
    micros = counts * micros_per_unit if micros_per_unit else (counts + 500) // 1000
    return ParsedTimes.from_micros(Clock.UNIVERSAL if timestamps.type.tz else Clock.LOCAL, micros)


def _convert_numbers(
    batch: RawBatch, name: str, values: Floats, options: TimeOptions
) -> ParsedTimes:
    if options.time_unit == "days":
        # A spreadsheet's fraction of a day is accurate to the millisecond.
        is_date = values >= SERIAL_DAYS[0]
        micros = np.rint((values - is_date * SERIAL_DAYS[0]) * (DAY / 1000)) * 1000
        clock = np.where(is_date, Clock.LOCAL, Clock.ELAPSED)
    else:
        # From 1973 to 5138, the magnitude of an epoch time determines its unit.
        magnitudes = np.abs(values)
        unit_indices = sum((magnitudes > bound).view(np.int8) for bound in (1e11, 1e14, 1e17))
        unit = MICROS_PER_UNIT.get(options.time_unit or "")
        micros = np.rint(values * (unit or np.array([SECOND, 1000, 1, 1e-3]).take(unit_indices)))
        elapsed = Clock.ELAPSED if unit else Clock.ELAPSED_IN_UNSTATED_UNIT
        clock = np.where(micros >= 1e8 * SECOND, np.int8(Clock.UNIVERSAL), np.int8(elapsed))
    batch.raise_for_invalid_rows(np.isnan(micros), name, _INVALID_TIME)
    message = "is too large to be a time. Correct it, or set time_unit: in the config."
    batch.raise_for_invalid_rows(np.abs(micros) > 1e10 * SECOND, name, message)
    return ParsedTimes.from_micros(clock.astype(np.int8), micros.astype(np.int64))


def _parse_text(batch: RawBatch, name: str, options: TimeOptions) -> ParsedTimes:
    """Parse a column that may mix formatted times, which contain a colon, with numbers."""
    text = pc.replace_substring_regex(batch.get_text(name), _ISO_BASIC, r"\1-\2-\3T\4:\5:\6")
    batch = replace(batch, columns={name: text})
    has_colon = convert_to_mask(pc.match_substring(text, ":"))
    times = ParsedTimes.from_micros(Clock.ELAPSED, np.zeros(len(batch), np.int64))
    fields = pc.extract_regex(text, _MINUTES_AND_SECONDS)
    is_stopwatch = convert_to_mask(fields.is_valid())
    if is_stopwatch.any():
        times.set_rows(is_stopwatch, _convert_minutes_and_seconds(fields.drop_null()))
    if (is_formatted := has_colon & ~is_stopwatch).any():
        formatted = _parse_formatted(batch.filter_rows(is_formatted), name, options)
        times.set_rows(is_formatted, formatted)
    if not has_colon.all():
        numeric_rows = batch.filter_rows(~has_colon)
        values, _ = try_parse_numbers(numeric_rows, name)
        times.set_rows(~has_colon, _convert_numbers(numeric_rows, name, values, options))
    return times


def _convert_minutes_and_seconds(fields: pa.ChunkedArray) -> ParsedTimes:
    minutes, seconds = (
        pc.replace_substring(field, ",", ".").cast(pa.float64()).to_numpy()
        for field in fields.flatten()
    )
    micros = np.rint(minutes * MINUTE + seconds * SECOND).astype(np.int64)
    return ParsedTimes.from_micros(Clock.TIME_OF_DAY, micros)


def _split_fields(batch: RawBatch, name: str) -> pa.Table:
    text = pc.utf8_normalize(batch.get_text(name).cast(pa.string()), "NFKC")
    no_match = dict.fromkeys(("date", "hour", "minute", "second", "suffix"), "")
    return pa.Table.from_struct_array(pc.extract_regex(text, _DATE_AND_TIME).fill_null(no_match))


def _parse_formatted(batch: RawBatch, name: str, options: TimeOptions) -> ParsedTimes:
    """Parse each distinct hour once, since dateutil is slow, then add minutes and seconds."""
    fields = _split_fields(batch, name)
    batch.raise_for_invalid_rows(convert_to_mask(pc.equal(fields["hour"], "")), name, _INVALID_TIME)
    hour_keys = pc.binary_join_element_wise(*fields.select(["date", "hour", "suffix"]), "\n")
    hours, codes = encode_dictionary(hour_keys)
    hour_micros, clocks = np.zeros(len(hours), np.int64), np.zeros(len(hours), np.int8)
    for code, hour_key in enumerate(hours.to_pylist()):
        date, hour, suffix = hour_key.split("\n")
        try:
            date = _normalize_date(date, batch, name, options)
            hour_micros[code], clocks[code] = _parse_hour(date, hour, suffix, options.timezone)
        except _AmbiguousTimeError as error:
            batch.raise_for_invalid_rows(codes == code, name, str(error))
        except ValueError, OverflowError:
            batch.raise_for_invalid_rows(codes == code, name, _INVALID_TIME)
    seconds = pc.replace_substring(pc.utf8_lpad(fields["second"], 1, "0"), ",", ".")
    micros = hour_micros[codes] + fields["minute"].cast(pa.int64()).to_numpy() * MINUTE
    micros += np.rint(seconds.cast(pa.float64()).to_numpy() * SECOND).astype(np.int64)
    other_fields = pc.binary_join_element_wise(*fields.select(["date", "second", "suffix"]), "")
    has_two_fields = convert_to_mask(pc.equal(other_fields, ""))
    if options.time_unit == "seconds":
        micros[has_two_fields] //= 60
    elif options.time_unit != "minutes":
        message = (
            "could be hours and minutes, or minutes and seconds. Set the unit of its last field "
            "in the config: time_unit: minutes or time_unit: seconds."
        )
        batch.raise_for_invalid_rows(has_two_fields, name, message)
    return ParsedTimes.from_micros(clocks[codes], micros)


def _parse_hour(date: str, hour: str, suffix: str, zone: str | None) -> tuple[int, Clock]:
    """Return the microseconds and clock of a whole hour. `suffix` holds AM/PM, a zone or a year."""
    if not date and not suffix:
        return int(hour) * HOUR, Clock.TIME_OF_DAY
    if date and not re.search(r"\d{4}|[A-Za-z]{3}", date + suffix[:4].strip("+-")):
        raise ValueError
    # dateutil would parse JavaScript's GMT+0100 with the opposite sign.
    suffix = re.sub(r"(?i)\b(?![AP]M)[A-Z]+\s*(?=[+-])|\[.*\]", "", suffix.replace("−", "-"))
    # Parentheses hold the offset, as in (UTC+01:00), or else the name of a zone.
    suffix = re.sub(r"\(([+-][\d:]+)\)|\(.*\)", r"\1", suffix)
    # dateutil lets a name, as in Go's "+0100 CET", override the offset before it.
    suffix = re.sub(r"([+-]\d\d:?\d\d)\s+(?:[A-Z]{3,5}|[+-]\d+)$", r"\1", suffix)
    if re.search(r"(?<![+\d:-])\d+:", suffix):
        raise ValueError
    abbreviations: list[str] = []

    def resolve_zone(abbreviation: str | None, offset_seconds: int | None) -> timezone | None:
        if offset_seconds is not None:
            return timezone(timedelta(seconds=offset_seconds))
        abbreviations.extend([abbreviation] if abbreviation else [])
        return None

    text = f"{date.rstrip('T_, ')} {hour}:00:00 {suffix}"
    parsed = parser.parse(text, default=datetime(1972, 1, 1), tzinfos=resolve_zone)
    if abbreviations:
        parsed = _resolve_abbreviation(parsed, abbreviations[0], zone)
    clock = Clock.TIME_OF_DAY if not date else Clock.UNIVERSAL if parsed.tzinfo else Clock.LOCAL
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1), clock


def _resolve_abbreviation(naive: datetime, abbreviation: str, zone: str | None) -> datetime:
    for fold in (0, 1) if zone else ():
        local = naive.replace(tzinfo=ZoneInfo(zone or "UTC"), fold=fold)
        if local.tzname() == abbreviation:
            return local
    raise _AmbiguousTimeError(
        f"has the ambiguous zone abbreviation {abbreviation}. Set its zone in the config, as in "
        "timezone: America/New_York."
    )


def _normalize_date(date: str, batch: RawBatch, name: str, options: TimeOptions) -> str:
    """Return a date that ends in its year in ISO format, and any other date unchanged."""
    if not (match := _YEAR_LAST_DATE.search(date)):
        return date
    first, mark, second, year = match.groups()
    order = options.date_order or ("day_first" if mark == "." else _infer_date_order(batch, name))
    if not order and int(first) != int(second):
        raise _AmbiguousTimeError(
            "could have the day or the month first, and the file's other dates do not show which. "
            "Set date_order: day_first or date_order: month_first in the config."
        )
    day, month = (first, second) if order == "day_first" else (second, first)
    return datetime(int(year) + 2000 * (len(year) == 2), int(month), int(day)).strftime("%Y-%m-%d")


def _infer_date_order(batch: RawBatch, name: str) -> str:
    """Return the order that the table's dates allow, or "" if they allow both or neither."""
    cache, cache_key = batch.source.inferred_formats, ("date_order", name)
    if cache_key not in cache:
        orders = batch.search_table(lambda rows: _find_date_orders(rows, name))
        cache[cache_key] = orders.pop() if len(orders) == 1 else ""
    return cache[cache_key]


def _find_date_orders(batch: RawBatch, name: str) -> set[str]:
    dates = _split_fields(batch, name)["date"].unique().to_pylist()
    return {
        "day_first" if int(match[1]) > 12 else "month_first"
        for match in filter(None, map(_YEAR_LAST_DATE.search, dates))
        if max(int(match[1]), int(match[3])) > 12
    }


def _convert_to_utc(
    batch: RawBatch, name: str, times: ParsedTimes, zone: str | None
) -> ParsedTimes:
    is_local = times.clock == Clock.LOCAL.value
    if zone is None or not is_local.any():
        return times
    # UTC offsets change only at multiples of 15 minutes.
    quarters, codes = np.unique(times.micros[is_local] // (15 * MINUTE), return_inverse=True)
    offsets = np.array([_get_utc_offsets(int(q), ZoneInfo(zone)) for q in quarters])[codes]
    micros, fold_minutes = times.micros.copy(), np.zeros(len(is_local), np.int8)
    micros[is_local] -= offsets[:, 0] * MINUTE
    fold_minutes[is_local] = np.clip(offsets[:, 0] - offsets[:, 1], -120, 120)
    message = f"does not exist in timezone: {zone} (daylight-saving gap). Check that setting."
    batch.raise_for_invalid_rows(fold_minutes < 0, name, message)
    clock = np.where(is_local, np.int8(Clock.UNIVERSAL), times.clock)
    return ParsedTimes(micros, clock, fold_minutes)


def _get_utc_offsets(quarter_hours: int, zone: ZoneInfo) -> list[int]:
    """Return the UTC offsets in minutes of a local time's first and second occurrence."""
    local = (EPOCH + timedelta(minutes=15 * quarter_hours)).replace(tzinfo=zone)
    offsets = (local.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return [offset // timedelta(minutes=1) for offset in offsets]

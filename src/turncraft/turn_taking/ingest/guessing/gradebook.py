"""Guess the mapping of the sessions table."""

import math
import re
from contextlib import suppress

from turncraft.errors import InputError
from turncraft.tabular.numbers import BOOLEAN_VALUES
from turncraft.turn_taking.ingest.gradebook_cells import MISSING_MARKERS, PASS_FAIL_VALUES
from turncraft.turn_taking.ingest.guessing.entries import Entry, Guess
from turncraft.turn_taking.ingest.guessing.events import EventMapping, build_column_guesses
from turncraft.turn_taking.ingest.guessing.samples import TableSample
from turncraft.turn_taking.ingest.guessing.vocabulary import list_matching_columns
from turncraft.turn_taking.ingest.score_scale import (
    DEFAULT_MAX_SCORE,
    MAX_BONUS_FACTOR,
    TEST_COLUMNS,
    check_score_scale,
    find_sentinels,
)

FULL_MARKS = (5, 10, 15, 20, 25, 30, 40, 50)
_GRADE_POINTS = {
    letter + sign: max(round(points + offset, 1), 0)
    for letter, points in zip("ABCDEF", (4, 3, 2, 1, 0, 0), strict=True)
    for sign, offset in (("+", 0.3), ("", 0), ("-", -0.3))
}


def infer_gradebook(sample: TableSample, logs: list[EventMapping]) -> tuple[Entry, Entry] | None:
    """Return the `sessions` entry without its path and the corpus's `settings`.

    Return None unless `sample` has scores, and a column that identifies sessions or students of
    the `logs`.
    """
    scores = _find_score_columns(sample)
    keys = _find_key_columns(sample, [n for n in sample.names if n not in scores.values()], logs)
    if not scores or not keys:
        return None
    parts = keys | {role: [name] for role, name in scores.items()}
    reasons = dict.fromkeys(keys, "its values are in the logs")
    entry = {**sample.options, "columns": build_column_guesses(parts, reasons)}
    cells = {role: sample.get_values(name) for role, name in scores.items()}
    words = {cell.upper() for cell in set().union(*cells.values())}
    if words & _GRADE_POINTS.keys() - {"F"}:
        points = {letter: value for letter, value in _GRADE_POINTS.items() if letter in words}
        entry["outcome_values"] = Guess(points, "grade points")
    numbers = {role: _parse_numbers(sample.get_column(name)) for role, name in scores.items()}
    if codes := sorted({code for values in numbers.values() for code in find_sentinels(values)}):
        entry["missing_values"] = Guess(codes, "far from the other scores")
    settings = {}
    if "posttest" in scores and "outcome" not in scores:
        settings = _infer_max_score(
            [
                {test: value}
                for test in TEST_COLUMNS
                for value in numbers[test]
                if value not in codes
            ]
        )
    return entry, settings


def _find_score_columns(sample: TableSample) -> dict[str, str]:
    known_words = {*PASS_FAIL_VALUES, *BOOLEAN_VALUES, *map(str.lower, _GRADE_POINTS)}

    def has_scores(name: str) -> bool:
        cells = {cell.lower() for cell in sample.get_values(name)} - MISSING_MARKERS
        scores = [
            cell for cell in cells if re.fullmatch(r"-?[\d.,]+ ?%?", cell) or cell in known_words
        ]
        return 2 * len(scores) > len(cells)

    names, scores = list(filter(has_scores, sample.names)), {}
    for role in (*TEST_COLUMNS, "outcome"):
        if matches := list_matching_columns(role, names):
            scores[role] = matches[0]
            names.remove(matches[0])
    if scores.keys() >= set(TEST_COLUMNS):
        # The readers prefer a column called `outcome` to the gain, and so does the user.
        return {r: name for r, name in scores.items() if r != "outcome" or name.lower() == r}
    if posttest := scores.pop("posttest", None):
        scores["outcome"] = "outcome" if scores.get("outcome") == "outcome" else posttest
    return scores if "outcome" in scores else {}


def _find_key_columns(
    sample: TableSample, names: list[str], logs: list[EventMapping]
) -> dict[str, list[str]]:
    """Return the columns of `session`, or else of `student`, by their overlap with the `logs`."""

    def find_overlapping_column(role: str, logged_ids: set[str]) -> str | None:
        logged_ids = {name.removesuffix(".0") for name in logged_ids}
        counts = {
            name: len({cell.removesuffix(".0") for cell in sample.get_values(name)} & logged_ids)
            for name in (*list_matching_columns(role, names), *names)
        }
        name = max(counts, key=counts.__getitem__, default=None)
        # Small numbers overlap by chance.
        is_match = name and 2 * counts[name] >= min(len(logged_ids), len(sample.rows)) > 0
        return name if is_match else None

    for role in ("session", "student"):
        for log in logs:
            parts = [
                find_overlapping_column(role, log.sample.get_values(name))
                for name in log.columns.get(role, [])
            ]
            if parts and None not in parts:
                return {role: list(filter(None, parts))}
    return {}


def _parse_numbers(cells: list[str]) -> list[float]:
    numbers = []
    for cell in cells:
        with suppress(ValueError):
            numbers.append(float(cell.replace(",", ".")))
    return list(filter(math.isfinite, numbers))


def _infer_max_score(grades: list[dict[str, float]]) -> Entry:
    top_score = max((score for grade in grades for score in grade.values()), default=0)
    try:
        if top_score > MAX_BONUS_FACTOR:
            check_score_scale("", grades, None)
        if top_score <= MAX_BONUS_FACTOR * DEFAULT_MAX_SCORE:
            return {}
    except InputError:
        pass
    full_mark = next(
        (mark for mark in FULL_MARKS if mark >= top_score), 10 * math.ceil(top_score / 10)
    )
    return {"max_score": Guess(full_mark, "the highest score, rounded up. Please confirm")}

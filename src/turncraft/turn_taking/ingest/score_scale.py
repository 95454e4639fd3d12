"""Check that the scores of a sessions table are on the scale that the config states or implies."""

from typing import Any

from turncraft.errors import InputError

TEST_COLUMNS = ("pretest", "posttest")
DEFAULT_MAX_SCORE = 100
# With bonus points, a score may reach this multiple of `max_score`.
MAX_BONUS_FACTOR = 1.25
# By number of posttests: the top score up to which the default `max_score` is in doubt.
DOUBTFUL_TOP_SCORES = {0: 20, 10: 35, 20: 50}
# The codes that statistics packages conventionally use for a missing value.
SENTINELS = (-9999, -999, -99, -98, -88, -77, -9, -8, -1, 99, 999, 9999)

type Record = dict[str, Any]


def scale_fractions(grades: list[Record], max_score: float | None) -> list[Record]:
    """Return `grades` with both tests out of `max_score`, if both hold fractions of it.

    A spreadsheet stores a cell that shows 45% as 0.45.
    """
    scale, scores = max_score or DEFAULT_MAX_SCORE, _list_scores(grades, *TEST_COLUMNS)
    if scale < 10 or not _has_fractions(scores):
        return grades
    return [
        grade | {test: round(grade[test] * scale, 10) for test in TEST_COLUMNS if test in grade}
        for grade in grades
    ]


def check_score_scale(table_name: str, grades: list[Record], max_score: float | None) -> str | None:
    """Return a warning if the tests' scale is in doubt; raise `InputError` if it is likely wrong.

    A `max_score` that is not None settles every doubt about the top score.
    """
    pairs = [(g["pretest"], g["posttest"]) for g in grades if g.keys() >= set(TEST_COLUMNS)]
    # `validate_outcomes` reports gains that are equal on every scale.
    if len(pairs) > 1 and (len(set(pairs)) == 1 or all(pre == post for pre, post in pairs)):
        return None
    maximum = max(_list_scores(grades, *TEST_COLUMNS), default=0)
    for test in TEST_COLUMNS:
        if maximum >= 10 and _has_fractions(_list_scores(grades, test)):
            raise InputError(
                f"{table_name}: {test} runs from 0 to 1, while the other test reaches {maximum:g}. "
                f"Scale both to max_score, which is {max_score or DEFAULT_MAX_SCORE:g}."
            )
    if max_score is not None or not maximum:
        return None
    posttests = _list_scores(grades, "posttest")
    if maximum > DEFAULT_MAX_SCORE:
        top_score = maximum
        bonus_count = sum(score > DEFAULT_MAX_SCORE for score in posttests)
        is_likely_wrong = bonus_count > max(2, len(posttests) / 4)
    else:
        # A few students may all score low, but a large class is unlikely to after tutoring.
        size = max(size for size in DOUBTFUL_TOP_SCORES if size <= len(posttests))
        top_score = max(posttests) if size else maximum
        if top_score > DOUBTFUL_TOP_SCORES[size]:
            return None
        # A round top score is usually the full mark of a shorter test.
        is_likely_wrong = (
            top_score <= DOUBTFUL_TOP_SCORES[0] or top_score % 10 == 0 or top_score == 25
        )
    warning = (
        f"the highest score is {top_score:g}, but max_score is {DEFAULT_MAX_SCORE} by default. "
        f"Set max_score to the tests' full mark, even if that is {DEFAULT_MAX_SCORE}."
    )
    if is_likely_wrong:
        raise InputError(f"{table_name}: {warning}")
    return warning


def find_sentinels(scores: list[float]) -> list[int]:
    """Return the `SENTINELS` among `scores` that lie far outside the range of the other scores."""
    others = [score for score in scores if score not in SENTINELS]
    if len(set(others)) < 3:
        return []
    low, high = min(others), max(others)
    return [
        code
        for code in SENTINELS
        if code in scores and (code < -1 < low or not 2 * low - high <= code <= 3 * high - low)
    ]


def _list_scores(grades: list[Record], *tests: str) -> list[float]:
    return [grade[test] for grade in grades for test in tests if test in grade]


def _has_fractions(scores: list[float]) -> bool:
    return any(0 < score < 1 for score in scores) and max(scores) <= MAX_BONUS_FACTOR

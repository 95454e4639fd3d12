"""Detect errors in the logs that are visible only across all sessions."""

from collections import Counter
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.turn_taking.ingest import exclusions
from turncraft.turn_taking.ingest.formats import get_input_format
from turncraft.turn_taking.ingest.language_detection import check_default_language
from turncraft.turn_taking.ingest.settings import PEER_WORDS_ERROR, OutcomeConfig

# Time zones differ by at least 30 minutes, and a session's duration may cover most of that.
MAX_CHAT_GAP_SECONDS = 300
MIN_MISMATCHED_SESSIONS = 3
_CHAT_EXCLUSIONS = {"ignored actor", "empty request", "empty response"}


def validate_logs(config: OutcomeConfig, statistics: pa.Table, excluded: pa.Table) -> None:
    """Raise `InputError` if a corpus's `SESSION_STATISTICS` and `EXCLUSIONS` show a bad input."""
    is_listed = pc.equal(excluded["reason"], exclusions.EXCLUDED_BY_CONFIG)
    listed_ids = excluded["session"].filter(is_listed).to_pylist()
    example = statistics["session"][0].as_py() if len(statistics) else None
    exclusions.check_patterns(config.exclude, listed_ids, example)
    totals = exclusions.count_exclusions(excluded).most_common()
    totals = [(key, count) for key, count in totals if key[1] != "duplicate"]
    edit_count = pc.sum(statistics["edits"]).as_py() or 0
    # A chat log has no edits, and may well have a bot or an unanswered request.
    reasons = {key[1] for key, _ in totals if key[0] == "rows"} - _CHAT_EXCLUSIONS
    if not len(statistics) or (not edit_count and reasons):
        causes = "; ".join(
            f"{count:,} for {reason}" + f' "{detail}"' * bool(detail)
            for (_, reason, detail), count in totals[:5]
        )
        remedy = causes and f" Excluded: {causes}. Map other names under event_names:."
        raise InputError(f"The logs hold no {'edits' if len(statistics) else 'events'}.{remedy}")
    if config.has_student_pattern and not pc.sum(statistics["tutor_messages"]).as_py():
        raise InputError(
            'No message is from a name under actors.tutor, so student: ["*"] matched them all. '
            "Correct actors.tutor."
        )
    _check_time_unit(statistics)
    if get_input_format(config.format).has_user_tables:
        _check_session_ids(statistics)
        if not config.has_confirmed_clocks:
            _check_clock_offsets(statistics)
    logged_features = set(pc.list_flatten(statistics["features"]).unique().to_pylist())
    for name in config.extra_features:
        if name not in logged_features:
            raise InputError(
                f'The logs give no value of the extra feature "{name}". Add a column of that '
                f"name, or map yours in the config, as in columns: {{{name}: your_name}}."
            )
    if not config.has_language:
        check_default_language(statistics)
    if config.needs_distances and edit_count > pc.sum(statistics["edits_with_distance"]).as_py():
        raise InputError(PEER_WORDS_ERROR)


def _check_time_unit(statistics: pa.Table) -> None:
    units = Counter(statistics["suspected_unit"].drop_null().to_pylist())
    if not units and pc.max(statistics["edits"]).as_py() > 2:
        raise InputError("No time passes in any session. Check that time has the time of day.")
    for unit in ("milliseconds", "days"):
        if units[unit] and 2 * units[unit] >= units.total():
            example = statistics.filter(pc.equal(statistics["suspected_unit"], unit)).to_pylist()[0]
            raise InputError(
                f'The times look like {unit}: as seconds, session "{example["session"]}" would '
                f"last {example['duration']:,.6g} s. Set time_unit: {unit} or time_unit: seconds "
                "in the config."
            )


def _check_session_ids(statistics: pa.Table) -> None:
    """Chat and edits often come from two systems, which may use different ids for a session."""
    has_chat, has_edits = (pc.greater(statistics[name], 0) for name in ("tutor_messages", "edits"))
    only_chat = statistics["session"].filter(pc.and_not(has_chat, has_edits)).to_pylist()
    only_edits = statistics["session"].filter(pc.and_not(has_edits, has_chat)).to_pylist()
    folded = {name.casefold(): name for name in only_edits}
    pairs = [(name, folded[name.casefold()]) for name in only_chat if name.casefold() in folded]
    is_disjoint = not pc.any(pc.and_(has_chat, has_edits)).as_py()
    if not pairs and is_disjoint and len(only_chat) >= MIN_MISMATCHED_SESSIONS:
        pairs = list(zip(only_chat, only_edits, strict=False))
    if pairs:
        raise InputError(
            f'Session "{pairs[0][0]}" has chat and no edits, and "{pairs[0][1]}" has edits and no '
            "tutor. Use the same session ids in all tables, or map the correct column, as in "
            "columns: {session: your_name}."
        )


def _check_clock_offsets(statistics: pa.Table) -> None:
    comparable = statistics.filter(statistics["chat_apart"].is_valid())
    disjoint = comparable.filter(pc.greater(comparable["chat_apart"], MAX_CHAT_GAP_SECONDS))
    if len(disjoint) >= max(MIN_MISMATCHED_SESSIONS, len(comparable) / 2):
        # Time zones differ by multiples of 15 minutes.
        offset = round(median(disjoint["chat_offset"].to_pylist()) / 900) * 900
        raise InputError(
            f"In {len(disjoint):,} of {len(comparable):,} sessions the chat and the edits never "
            f'overlap: in "{disjoint["session"][0]}" they are '
            f"{disjoint['chat_apart'][0].as_py() / 60:,.0f} minutes apart. Their clocks may "
            "differ. Set each table's timezone:, or correct the chat table's clock by "
            f"time_offset: {offset} more seconds. If the clocks are correct, set time_offset: 0 "
            "on a table."
        )

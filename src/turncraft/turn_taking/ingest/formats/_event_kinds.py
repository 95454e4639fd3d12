"""Maps the actor and event names of an `events` table to kinds of row."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from turncraft.errors import InputError
from turncraft.tabular.header import normalize_name
from turncraft.tabular.labels import normalize_identifier
from turncraft.tabular.raw_batch import Mask, RawBatch
from turncraft.turn_taking.ingest.exclusions import matches_any_pattern
from turncraft.turn_taking.ingest.row_kinds import EVENT_NAMES, RowKind
from turncraft.turn_taking.ingest.settings import Actors, EventSource

type RowKinds = NDArray[np.int8]
# The rows that are excluded, by reason and detail.
type ExcludedRows = dict[tuple[str, str], Mask]

_ROW_KINDS = {
    ("student", "typing"): RowKind.STUDENT_TYPING,
    ("student", "message"): RowKind.STUDENT_MESSAGE,
    ("student", "edit"): RowKind.EDIT,
    ("", "edit"): RowKind.EDIT,
    ("tutor", "typing"): RowKind.TUTOR_TYPING,
    ("tutor", "message"): RowKind.TUTOR_MESSAGE,
}


def _build_name_lookup(aliases: Mapping[str, list[str]], *standard_names: str) -> dict[str, str]:
    lookup = {normalize_name(alias): name for name in aliases for alias in aliases[name]}
    return {name: name for name in standard_names} | lookup


def _match_actor(name: str, lookup: Mapping[str, str], actors: Actors) -> str | None:
    """Return the role of `name`. An exact name takes precedence, then the longest pattern."""
    keys = normalize_name(name), normalize_name(normalize_identifier(name))
    if (exact := next((lookup[key] for key in keys if key in lookup), None)) is not None:
        return exact
    matches = [
        (len(pattern), role)
        for role, patterns in actors
        for pattern in patterns
        if "*" in pattern and matches_any_pattern(name.casefold(), [pattern.casefold()])
    ]
    return max(matches)[1] if matches else None


def classify_rows(batch: RawBatch, source: EventSource) -> tuple[RowKinds, ExcludedRows]:
    """Return each row's `RowKind`, and the rows that are `DROPPED` by reason."""
    actors, actor_codes = batch.encode_labels("actor")
    events, event_codes = batch.encode_labels("event")
    actor_lookup = _build_name_lookup(dict(source.actors), "tutor", "student", "")
    event_lookup = _build_name_lookup(dict(source.event_names), *EVENT_NAMES)
    if len(events) > 1000 or len(actors) * len(events) > 1_000_000:
        raise InputError(
            f"{batch.source.name} has {len(events):,} kinds of event and {len(actors):,} actors. "
            "Check columns.event and columns.actor in the config."
        )
    pairs = actor_codes * len(events) + event_codes
    kind_by_pair = np.full(len(actors) * len(events), RowKind.DROPPED, np.int8)
    reasons: dict[int, tuple[str, str]] = {}
    unmapped_actors = {}
    for pair in np.flatnonzero(np.bincount(pairs)).tolist():
        raw_actor, raw_event = actors[pair // len(events)], events[pair % len(events)]
        actor = source.actor or _match_actor(raw_actor, actor_lookup, source.actors)
        event = source.event or event_lookup.get(normalize_name(raw_event))
        if event is None:
            reasons[pair] = "unknown event kind", raw_event[:80]
        elif event == "status":
            kind_by_pair[pair] = RowKind.STATUS
        elif actor == "ignore":
            reasons[pair] = "ignored actor", raw_actor
        elif event == "decision":
            kind_by_pair[pair] = RowKind.DECISION
        elif (actor, event) == ("tutor", "edit"):
            reasons[pair] = "edit by the tutor", ""
        elif actor is not None and (actor, event) in _ROW_KINDS:
            kind_by_pair[pair] = _ROW_KINDS[actor, event]
        else:
            unmapped_actors[pair] = f'"{raw_actor[:40]}"'
    if unmapped_actors:
        names = sorted(set(unmapped_actors.values()))
        message = "is neither tutor nor student. Add it to actors.tutor, .student or .ignore"
        message += ', where "*" matches every other name.'
        message += f" Not mapped: {', '.join(names[:10])}." if len(names) > 1 else ""
        batch.raise_for_invalid_rows(np.isin(pairs, list(unmapped_actors)), "actor", message)
    excluded: ExcludedRows = {}
    for pair, reason in reasons.items():
        excluded[reason] = excluded.get(reason, False) | (pairs == pair)
    return kind_by_pair[pairs], excluded

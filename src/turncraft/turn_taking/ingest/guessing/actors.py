"""Guess which column of a table of events holds the actor, and which actors are tutors."""

from collections import Counter, defaultdict
from itertools import pairwise

from turncraft.tabular.numbers import BOOLEAN_VALUES
from turncraft.turn_taking.ingest.guessing.entries import Entry, Guess
from turncraft.turn_taking.ingest.guessing.samples import TableSample
from turncraft.turn_taking.ingest.guessing.vocabulary import (
    ACTOR_WORDS,
    classify_label,
    find_column,
)

MAX_ROLE_LABELS = 12
_BOOLEANS = BOOLEAN_VALUES | {"1": "1", "0": "0"}


def find_actor_column(sample: TableSample, names: list[str]) -> str | None:
    """Return the one of `names` whose few values name the most roles, or else whose name fits."""
    named = find_column("actor", names)
    role_counts = {}
    for name in sorted(names, key=lambda name: name != named):
        if 1 < len(sample.get_values(name)) <= MAX_ROLE_LABELS:
            roles = list(_classify_actors(sample, name).values())
            role_count = len({"tutor", "student"}.intersection(roles))
            # Of two labels, one that names a role suffices.
            if role_count == 2 or (role_count and len(roles) == 2):
                role_counts[name] = role_count
    if role_counts or named:
        return max(role_counts, key=role_counts.__getitem__, default=named)
    # In any language, two speakers are two words that alternate.
    for name in names:
        labels = sample.get_column(name)
        change_count = sum(first != second for first, second in pairwise(labels))
        has_two_words = len(set(labels)) == 2 and all(map(str.isalpha, set(labels)))
        if has_two_words and 4 * change_count > len(labels) and find_column("text", names):
            return name
    return None


def infer_actors(sample: TableSample, name: str, sessions: list[str], editors: set[str]) -> Entry:
    """Return the `actors` of the column `name`.

    `sessions` has each row's session, and `editors` are the actors that edit the work.
    """
    roles = _classify_actors(sample, name)
    labels = {
        role: [label for label in roles if roles[label] == role and label.lower() != role]
        for role in ("tutor", "student", "ignore")
    }
    actors = {role: Guess(labels[role], "from these words") for role in labels if labels[role]}
    unknown = [label for label in roles if roles[label] is None]
    if unknown and "tutor" not in roles.values():
        pairs = list(zip(sessions, sample.get_column(name), strict=True))
        if tutors := _find_recurring_actors(pairs, set(unknown) - editors):
            reason = "in the most sessions, or else the most talkative. Please confirm"
            actors = {"tutor": Guess(tutors, reason)} | actors
    # Labels that identify people are too many to list, and later exports will have more.
    if unknown or len(labels["student"]) > 2:
        actors["student"] = Guess(["*"], "every other actor")
    return actors


def _classify_actors(sample: TableSample, name: str) -> dict[str, str | None]:
    """Return `tutor`, `student`, `ignore` or None for each label of the column `name`."""
    labels, flagged_role = sorted(sample.get_values(name)), classify_label(name, ACTOR_WORDS)
    is_flag = name.lower().startswith(("is", "from", "by"))
    if flagged_role and is_flag and all(label.lower() in _BOOLEANS for label in labels):
        student_flag = "1" if flagged_role == "student" else "0"
        return {
            label: "student" if _BOOLEANS[label.lower()] == student_flag else "tutor"
            for label in labels
        }
    roles = {label: classify_label(label, ACTOR_WORDS) for label in labels}
    # Beside a human tutor, a bot only posts notices.
    bot_role = "tutor" if {"tutor", None}.isdisjoint(roles.values()) else None
    bot_role = "ignore" if "tutor" in roles.values() else bot_role
    return {label: bot_role if role == "bot" else role for label, role in roles.items()}


def _find_recurring_actors(pairs: list[tuple[str, str]], candidates: set[str]) -> list[str]:
    """Return the likeliest tutor of each session. `pairs` are the rows as (session, actor)."""
    actors_by_session = defaultdict(set)
    for session, actor in pairs:
        actors_by_session[session].add(actor)
    session_counts = Counter(actor for _, actor in set(pairs))
    row_counts = Counter(actor for _, actor in pairs)
    tutors = {
        max(sorted(actors & candidates), key=lambda a: (session_counts[a], row_counts[a]))
        for actors in actors_by_session.values()
        if len(actors) > 1 and actors & candidates
    }
    return sorted(tutors)

"""The words that exports use for columns, actors and events.

Each pattern must match the whole of a name from `separate_words`. Earlier patterns are preferred.
"""

import re
from collections.abc import Iterable, Mapping

from turncraft.turn_taking.ingest.group_columns import separate_words

_ID = r"( ?(id|u?uid|guid|token|key|(display |full )?name|number|no|code|ref))?"
_PREFIX = r"(.* )?"
_SUFFIX = r"( .*)?"
_SCORE = "score|grade|mark|result|points|gain|passed|exam|test|quiz"

COLUMN_PATTERNS = {
    "session": (
        "session",
        rf"{_PREFIX}(session|conversation|conv|convo|dialog|dialogue|episode){_ID}",
        rf"{_PREFIX}(room|channel|thread|lesson|meeting|ticket|attempt|trajectory){_ID}|sid",
        rf"{_PREFIX}(chat|transcript|run|workspace) ?(id|uuid|key)",
    ),
    "time": (
        "time|timestamp|time stamp|ts|datetime|date time",
        rf"{_PREFIX}(timestamp|datetime)( utc| ms| s)?",
        rf"{_PREFIX}(sent|created?|saved|posted|logged|occurred|recorded)( at| on| time| date)?",
        r"(start|begin|elapsed|offset|time|epoch)( time)?( s| sec| seconds| ms| millis| utc)?",
        rf"{_PREFIX}(time|ts|at)|t|when|seconds|date|date (sent|created)",
    ),
    "actor": (
        "actor",
        rf"{_PREFIX}(role|(actor|sender|author|speaker|user) type)",
        rf"{_PREFIX}(actor|sender|speaker|author|from|who|sent by|posted by){_ID}",
        rf"{_PREFIX}(user|participant|person|member|nick|nickname){_ID}|name|source",
    ),
    "event": ("event", rf"{_PREFIX}(event|action|activity|verb|kind|type)( ?(type|name|kind))?"),
    "code": (
        rf"{_PREFIX}(source ?code|snapshot|program|code state|code)",
        rf"source|src|buffer|editor{_SUFFIX}",
    ),
    "text": (
        "text",
        rf"{_PREFIX}(text|contents?|body|message|msg|utterance|dialogue|transcript|comment)",
        "payload|data|value|line",
    ),
    "request": (
        rf"{_PREFIX}(request|prompt|question|query)( text)?|(user|student) (message|input)|input",
    ),
    "response": (
        rf"{_PREFIX}(response|completion|answer|reply)( text)?",
        "(assistant|tutor|bot|ai|model) (message|output)|output",
    ),
    "student": (
        "student",
        rf"{_PREFIX}(student|learner|pupil|participant|programmer|subject|user){_ID}|uid|login",
        rf"{_PREFIX}e ?mail( address)?",
    ),
    "task": ("task", rf"{_PREFIX}(task|problem|exercise|assignment|puzzle){_ID}"),
    "action": ("action", rf"{_PREFIX}(action|treatment|decision|intervention)( taken)?"),
    "reward": ("reward", rf"{_PREFIX}(reward|payoff)"),
    "pretest": (
        "pre ?test",
        rf"{_PREFIX}(pre ?(test|quiz|score)?\d*|entry|before|baseline|diagnostic){_SUFFIX}",
    ),
    "posttest": (
        "post ?test",
        rf"{_PREFIX}(post ?(test|quiz|score)?\d*|exit|after){_SUFFIX}",
        rf"final( ({_SCORE}))*",
    ),
    "outcome": (
        "outcome",
        rf"{_PREFIX}(final|total|overall){_SUFFIX}",
        rf"{_PREFIX}({_SCORE}){_SUFFIX}",
    ),
}
# In a label, one matching word suffices, and digits and the endings -s and -ed are ignored.
ACTOR_WORDS = {
    "tutor": "tutor|teacher|ta|instructor|assistant|coach|mentor|staff|helper|expert|lecturer"
    "|professor|facilitator|ai|model|agent|llm|gpt|chatgpt|copilot|guide|advisor|trainer",
    "student": "student|user|learner|pupil|tutee|human|child|kid|participant",
    "bot": r"\w*bot",
    "ignore": "system|tool|function|developer|server",
}
EVENT_WORDS = {
    "typing": "typing|composing",
    "message": "message|msg|chat|utterance|reply|question|hint|ask|said|comment|feedback|post"
    "|say|speak|speech|send|sent|receive|answer|response|prompt|talk",
    "edit": "edit|save|autosave|snapshot|change|keystroke|update"
    "|revision|modify|modified|write|submit|submission|code",
}


def list_matching_columns(role: str, names: Iterable[str]) -> list[str]:
    """Return those of `names` that suggest `role`, a key of `COLUMN_PATTERNS`, the best first."""
    words = {name: separate_words(name) for name in names}
    matches = (
        name
        for pattern in COLUMN_PATTERNS[role]
        for name in words
        if re.fullmatch(pattern, words[name])
    )
    return list(dict.fromkeys(matches))


def find_column(role: str, names: Iterable[str]) -> str | None:
    """Return the first of `list_matching_columns`, or None."""
    return next(iter(list_matching_columns(role, names)), None)


def classify_label(label: str, words_by_class: Mapping[str, str]) -> str | None:
    """Return the first class that has a word of `label`, or None. A sentence has no class."""
    words = re.sub(r"\d", " ", separate_words(label)).split()
    for name, pattern in words_by_class.items():
        if len(words) <= 4 and any(re.fullmatch(f"({pattern})(s|d|ed)?", word) for word in words):
            return name
    return None

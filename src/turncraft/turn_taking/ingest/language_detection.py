"""Detect work that is plainly not Java, which is the language assumed if `language` is not set."""

import re
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256
from heapq import nsmallest

import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Integers

# A language that is not Java and has no value of `language`.
UNSUPPORTED = "unsupported"
_SAMPLE_SIZE = 24
_MAX_INSPECTED_CHARACTERS = 20_000
_COMMENT_OR_STRING = re.compile(
    r'//.*|/\*(?s:.*?)(?:\*/|\Z)|"""(?s:.*?)(?:"""|\Z)|"(?:\\.|[^"\n])*+"?'
)
# Each pattern matches text that is no part of a Java program, not even of an unfinished one. The
# first match decides, so a language precedes those whose markers it shares.
_MARKERS = {
    "cpp": r"^#include ?<\w+>|\bstd::\w|^using namespace\b|\b(?:cout ?<<|cin ?>>)",
    "c": r"^#include ?[<\"]|^#define [A-Z]|^int main ?\((?:void|int argc.*)?\)",
    "csharp": r"^using [A-Z][\w.]*;|\bConsole\.(?:Write|Read)|\bvoid Main\(|^foreach ?\(\w+ \w+ in",
    "dart": r"^import '(?:dart|package):|^main\(\) ?(?:async )?\{|\bstdin\.readLineSync\b"
    r"|^(?:final|const) \w+ = .*;$(?=(?s:.*)^print\()|^void main\(\)(?=(?s:.*)^print\()",
    "javascript": r"^(?:export )?(?:async )?function\b[ *]*\w* ?\(|\bconsole\.log\("
    r"|^(?:export )?(?:let|const) \w+ ?=|\) ?=> ?\{| === ",
    "python": r"^(?:async )?def \w+ ?\(.*(?::|,|\()$|^from [\w.]+ import \w|^import \w+ as \w+$"
    r"|^(?:if|elif|while|for|with|class)\b(?! ?\([^)\n]*$)[^;{?\n]*:$",
    "r": r"^[\w.]+ ?<- ?[\w.]+\(.*[^;]$|^library\(\w+\)$|%>%",
    "sql": r"(?i:^select [^;=]{1,500}?\bfrom \w|^create table \w|^insert into \w)",
    UNSUPPORTED: r"^(?:pub )?(?:fn|func|fun) \w+ ?\(|^\((?:define|defun) |^<\?php|^puts [\w\"]",
}
_JAVA_MARKER = re.compile(r"\bSystem\.(?:out|in)\b|^import javax?\.|\bmain ?\(String", re.MULTILINE)
_JAVA_LINE_END = re.compile(r"[;{]$", re.MULTILINE)
# Java has these too until their semicolon is typed.
_SCRIPT_LINE = re.compile(r"^(?:print\(.*\)|import [\w.]+|\w+ ?=.*\binput\(.*\))$", re.MULTILINE)
_SENTENCE_END = re.compile(r"\b[^\W\d]++ [^\W\d]++ [^\W\d]++[.?!](?!\S)")


def detect_language(source: str) -> str | None:
    """Return the value of `language` that fits `source`, `UNSUPPORTED`, or None if it is unclear.

    Code with braces or semicolons and no marker of another language counts as Java.
    """
    code = _COMMENT_OR_STRING.sub('""', source[:_MAX_INSPECTED_CHARACTERS])
    code = "\n".join(" ".join(line.split()) for line in code.splitlines())
    if _JAVA_MARKER.search(code):
        return "java"
    for language, pattern in _MARKERS.items():
        if re.search(pattern, code, re.MULTILINE):
            return language
    if _JAVA_LINE_END.search(code):
        return "java"
    if _SCRIPT_LINE.search(code) and code.strip().count("\n") >= 2:
        return "python"
    return "words" if len(_SENTENCE_END.findall(code)) >= 3 else None


def detect_session_languages(
    sessions: list[str], texts: pa.ChunkedArray, final_indices: Integers
) -> list[str | None]:
    """Return the language of each session's final snapshot, at its `final_indices` in `texts`.

    It is "" if that is unclear, and None if the index is -1 or the session is not in the sample.
    """
    pairs = zip(sessions, final_indices.tolist(), strict=True)
    final_rows = {session: index for session, index in pairs if index >= 0}
    languages = {
        session: detect_language(texts[final_rows[session]].as_py() or "") or ""
        for session in _sample_sessions(final_rows)
    }
    return list(map(languages.get, sessions))


def _sample_sessions(sessions: Iterable[str]) -> list[str]:
    """The corpus's sample is part of the shards' samples, so sharding does not change it."""
    return nsmallest(_SAMPLE_SIZE, sessions, key=lambda name: sha256(name.encode()).digest())


def check_default_language(statistics: pa.Table) -> None:
    """Raise `InputError` if most sampled sessions with a clear language are not in Java."""
    rows = statistics.select(["session", "suspected_language"]).drop_null().to_pydict()
    languages = dict(zip(*rows.values(), strict=True))
    sample = sorted(_sample_sessions(languages))
    counts = Counter(filter(None, map(languages.get, sample)))
    java_count = counts.pop("java", 0)
    if counts.total() <= java_count:
        return
    language = counts.most_common(1)[0][0]
    example = next(session for session in sample if languages[session] == language)
    value = (
        "words, or the language with the nearest syntax" if language == UNSUPPORTED else language
    )
    raise InputError(
        f"language is not set, so the work would be tokenised as Java, but in {counts.total()} "
        f'of {len(sample)} inspected sessions, such as "{example}", it is not Java. Set '
        f"language: {value} (under turn_taking: in a config). If it is Java, set language: java."
    )

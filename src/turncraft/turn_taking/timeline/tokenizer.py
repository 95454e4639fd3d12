"""Encodes a snapshot as a string with one character per token, for computing edit distances.

Successive snapshots share nearly all their lines, so tokens are cached by line. There is one cache
for each lexer state at the start of a line.
"""

import re
import sys
from collections.abc import Iterable
from typing import Any

from turncraft.errors import InputError
from turncraft.turn_taking.timeline.lexer import Lexer, Token
from turncraft.turn_taking.timeline.lexer_v1 import LexerV1

# The version of the lexical rules. Tokens are comparable only within one version, so a policy
# records the version of its references.
TOKEN_RULES = 2
# The language of work whose `language` is not set.
DEFAULT_LANGUAGE = "java"

_LEXERS = {1: LexerV1, 2: Lexer}
_CLASS_TOKENS = {
    "word": "<identifier>",
    "number": "<number>",
    "string": "<string>",
    "string_part": "<string>",
    "symbol": "<symbol>",
}
_MAX_CACHED_LINES = 50_000
_MAX_SHARED_LINE_LENGTH = 200
# No source token is a carriage return, so it marks the parts of a string of several lines. It is
# the first token of each vocabulary, and is encoded as NUL.
_PART_MARKER = "\r"
_STRING_PARTS = re.compile(r"\0.(?:\0.)*.?", re.DOTALL)

# By line and lexer state: its tokens, and the state after it.
type ScannedLines = dict[tuple[str, Any], tuple[list[Token], Any]]


class Tokenizer:
    """Tokenizes `language`: a key of `LANGUAGES`, or "words" to split on white space.

    `by_class` replaces identifiers and literals by their class, so no student's text remains.
    `rules` is the version of the lexical rules. Encoded strings are comparable only if the same
    instance encoded them. Instances with equal `language` and `rules` may share `scanned_lines`,
    an initially empty cache, so that they scan a common line once.
    """

    def __init__(
        self,
        language: str | None,
        by_class: bool = False,
        rules: int = TOKEN_RULES,
        scanned_lines: ScannedLines | None = None,
    ) -> None:
        if rules not in _LEXERS:
            raise InputError(
                f"token_rules={rules!r} is unknown: this turncraft has versions 1 to "
                f"{TOKEN_RULES}. Upgrade turncraft."
            )
        self._lexer: Any = None
        self._by_class, self._scanned_lines = by_class, scanned_lines
        self._vocabulary, self._characters = [_PART_MARKER], {_PART_MARKER: "\0"}
        if language != "words":
            self._lexer = _LEXERS[rules](language or DEFAULT_LANGUAGE)
            self._reset_caches()

    def encode_text(self, text: str) -> str:
        """Return one character for each token of the source `text`. Comments have no tokens."""
        if self._lexer is None:
            return self.encode_tokens(text.split())
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if self._cached_line_count > _MAX_CACHED_LINES:
            self._reset_caches()
        encoded_lines, caches, state_index = [], self._caches, 0
        for line in text.split("\n"):
            entry = caches[state_index].get(line) or self._scan_line(line, state_index)
            encoded, state_index = entry
            encoded_lines.append(encoded)
        encoded = "".join(encoded_lines)
        if "\0" in encoded:
            encoded = _STRING_PARTS.sub(self._merge_parts, encoded)
        final_tokens = self._lexer.scan_end(self._states[state_index])
        return encoded + self._encode_scanned(final_tokens) if final_tokens else encoded

    def tokenize_text(self, text: str) -> list[str]:
        """Return the tokens of the source `text`."""
        return [self._vocabulary[ord(character)] for character in self.encode_text(text)]

    def encode_tokens(self, tokens: Iterable[str]) -> str:
        """Return one character for each of `tokens`."""
        characters = self._characters
        return "".join([characters.get(token) or self._add_token(token) for token in tokens])

    def _add_token(self, token: str) -> str:
        if len(self._vocabulary) > sys.maxunicode:
            raise InputError(f"a session has more than {sys.maxunicode:,} distinct tokens.")
        self._vocabulary.append(token)
        return self._characters.setdefault(token, chr(len(self._characters)))

    def _reset_caches(self) -> None:
        self._states = [self._lexer.initial_state]
        self._state_indices = {self._lexer.initial_state: 0}
        # By state index and line: the encoded line, and the index of the state after it.
        self._caches: list[dict[str, tuple[str, int]]] = [{}]
        self._cached_line_count = 0

    def _scan_line(self, line: str, state_index: int) -> tuple[str, int]:
        key, shared = (line, self._states[state_index]), self._scanned_lines
        if shared is None or len(line) > _MAX_SHARED_LINE_LENGTH:
            tokens, state = self._lexer.scan_line(*key)
        elif key in shared:
            tokens, state = shared[key]
        else:
            if len(shared) > _MAX_CACHED_LINES:
                shared.clear()
            tokens, state = shared[key] = self._lexer.scan_line(*key)
        next_index = self._state_indices.setdefault(state, len(self._states))
        if next_index == len(self._states):
            self._states.append(state)
            self._caches.append({})
        self._cached_line_count += 1
        entry = self._caches[state_index][line] = self._encode_scanned(tokens), next_index
        return entry

    def _encode_scanned(self, tokens: list[Token]) -> str:
        if self._by_class:
            keywords = self._lexer.keywords
            texts = [
                text if kind == "word" and text in keywords else _CLASS_TOKENS.get(kind, text)
                for kind, text in tokens
            ]
        else:
            texts = [text for _, text in tokens]
        if tokens and tokens[-1][0] == "string_part":
            texts.insert(-1, _PART_MARKER)
        return self.encode_tokens(texts)

    def _merge_parts(self, match: re.Match[str]) -> str:
        """Return one character for the encoded parts of a string of several lines."""
        parts = [self._vocabulary[ord(character)] for character in match[0].replace("\0", "")]
        return self.encode_tokens([parts[0] if self._by_class else "".join(parts)])

"""Splits one line into tokens, given the state that the lines before it left.

Any text is accepted, because most snapshots are unfinished. The state is hashable and holds no
position, so that the result of a line can be cached.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from turncraft.turn_taking.timeline.languages import LANGUAGES, Delimited

# A kind and a text. A `string_part` is a string that the first token of the next line continues.
type Token = tuple[str, str]
# An open string or comment, or the bracket depth of interpolated code.
type _Frame = Delimited | int

INDENT, DEDENT = ("operator", "<indent>"), ("operator", "<dedent>")
# Deeper levels are not tracked, which bounds the size of a state.
_MAX_NESTING = 100
_BRACKET_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_REGEX_LITERAL = re.compile(r"/(?:\\.?|\[(?:\\.?|[^\]])*+\]?|[^/])*+(?:/\w*)?")
_WORDS_BEFORE_REGEX = frozenset(
    {"await", "case", "delete", "do", "else", "in", "instanceof", "new", "of", "return"}
    | {"throw", "typeof", "void", "yield"}
)
_STATEMENT_KEYWORD = re.compile(
    r"\s*(?:assert|break|class|continue|def|del|elif|except|finally|global|import|nonlocal|pass"
    r"|raise|return|try|while|with)\b"
)


class LexerState(NamedTuple):
    """The state between two lines."""

    frames: tuple[_Frame, ...] = ()
    # JavaScript: whether "/" would be a division and not a regular expression.
    follows_operand: bool = False
    # Python: the columns of the open blocks, the open brackets, and a final backslash.
    indents: tuple[int, ...] = ()
    bracket_depth: int = 0
    is_spliced: bool = False


class Lexer:
    """The current lexical rules of `language`, a key of `LANGUAGES`."""

    initial_state = LexerState()

    def __init__(self, language: str) -> None:
        self._syntax = LANGUAGES[language]
        self._pattern = _compile_code_pattern(language)
        self.keywords = frozenset(self._syntax.keywords.split())

    def scan_end(self, state: LexerState) -> list[Token]:
        """Return the tokens that the end of the text adds."""
        return [DEDENT] * len(state.indents)

    def scan_line(self, line: str, state: LexerState) -> tuple[list[Token], LexerState]:
        """Return the tokens of `line`, and the state after it."""
        tokens, frames = self._scan_tokens(line, state)
        if self._syntax.has_indentation:
            return self._track_indentation(line, tokens, frames, state)
        if self._syntax.has_regex_literals:
            return tokens, LexerState(frames, _is_after_operand(tokens, state))
        return tokens, state if frames == state.frames else LexerState(frames)

    def _scan_tokens(self, line: str, state: LexerState) -> tuple[list[Token], tuple[_Frame, ...]]:
        syntax, match_token = self._syntax, self._pattern.match
        tokens: list[Token] = []
        frames = list(state.frames)
        position: int | None = 0
        if frames and isinstance(frames[-1], Delimited):
            position = _scan_delimited(line, 0, 0, frames, tokens)
        while position is not None and (match := match_token(line, position)):
            kind = match.lastgroup or ""
            text, position = match[kind], match.end()
            if kind == "word":
                tokens.append((kind, text.lower() if syntax.ignores_case else text))
            elif kind == "operator":
                start = position - len(text)
                if text[0] == "/" and self._is_regex_start(line, start, tokens, state):
                    position = start + len(text := _REGEX_LITERAL.match(line, start)[0])  # type: ignore[index]
                    tokens.append(("string", text))
                elif frames:
                    position = self._scan_field_operator(line, start, text, frames, tokens)
                else:
                    tokens.append((kind, text))
            elif kind[0] == "_":
                rule = _resolve_rule(syntax.delimited[int(kind[1:])], text)
                frames.append(rule)
                if rule.splits_delimiters:
                    tokens.append(("string", text))
                start = position if rule.splits_delimiters else position - len(text)
                position = _scan_delimited(line, start, position, frames, tokens)
            elif kind != "comment":
                tokens.append((kind, text))
        return tokens, tuple(frames) if len(frames) <= _MAX_NESTING else ()

    def _is_regex_start(
        self, line: str, start: int, tokens: list[Token], state: LexerState
    ) -> bool:
        if not self._syntax.has_regex_literals or _is_after_operand(tokens, state):
            return False
        # JSX has "</a>" and "<a b={c} />".
        ends_element = line.startswith("/>", start) and tokens[-1:] == [("operator", "}")]
        return not ends_element and line[start - 1 : start] != "<"

    def _scan_field_operator(
        self, line: str, start: int, operator: str, frames: list[_Frame], tokens: list[Token]
    ) -> int | None:
        """Handle an operator in interpolated code, and return the position after it."""
        rule, depth = frames[-2:]
        assert isinstance(rule, Delimited) and isinstance(depth, int)
        if not depth and operator == "}":
            frames.pop()
            if rule.splits_delimiters:
                tokens.append(("operator", "}"))
            return _scan_delimited(line, start + rule.splits_delimiters, start + 1, frames, tokens)
        if not depth and operator in (":", ":=") and self._syntax.format_spec:
            tokens.append(("operator", ":"))
            frames.append(self._syntax.format_spec)
            return _scan_delimited(line, start + 1, start + 1, frames, tokens)
        frames[-1] = max(0, depth + _BRACKET_DEPTHS.get(operator, 0))
        tokens.append(("operator", operator))
        return start + len(operator)

    def _track_indentation(
        self, line: str, tokens: list[Token], frames: tuple[_Frame, ...], state: LexerState
    ) -> tuple[list[Token], LexerState]:
        """Put INDENT or DEDENT tokens before the `tokens` of a line that starts a statement."""
        if not tokens:
            return tokens, state._replace(frames=frames, is_spliced=line.strip() == "\\")
        margin = line[: len(line) - len(line.lstrip())].rpartition("\f")[2]
        column, indents = len(margin.expandtabs()), state.indents
        depth = lowest_depth = 0
        for kind, text in tokens:
            if kind == "operator" and text in _BRACKET_DEPTHS:
                depth += _BRACKET_DEPTHS[text]
                lowest_depth = min(lowest_depth, depth)
        is_in_string = bool(state.frames) and isinstance(state.frames[-1], Delimited)
        if (state.bracket_depth or state.frames) and not is_in_string:
            # Otherwise one unclosed bracket would hide the blocks of the whole remaining text.
            is_outdented = column <= max(indents, default=0) and tokens[0][0] == "word"
            is_item = lowest_depth < 0 or tokens[-1] == ("operator", ",")
            if _STATEMENT_KEYWORD.match(line) or (is_outdented and not is_item):
                return self.scan_line(line, LexerState(indents=indents))
        is_spliced = tokens[-1][0] != "string_part" and self._has_line_splice(line, tokens)
        if not (state.frames or state.bracket_depth or state.is_spliced):
            kept = tuple(indent for indent in indents if indent <= column)
            opens_block = column > max(kept, default=0) and len(kept) < _MAX_NESTING
            tokens = [DEDENT] * (len(indents) - len(kept)) + [INDENT] * opens_block + tokens
            indents = (*kept, column) if opens_block else kept
        bracket_depth = max(state.bracket_depth, -lowest_depth) + depth
        return tokens, LexerState(frames, False, indents, bracket_depth, is_spliced)

    @staticmethod
    def _has_line_splice(line: str, tokens: list[Token]) -> bool:
        """A backslash at the end of a comment joins no lines."""
        return line.endswith("\\") and line[:-1].rstrip().endswith(tokens[-1][1])


def _scan_delimited(
    line: str, start: int, position: int, frames: list[_Frame], tokens: list[Token]
) -> int | None:
    """Scan the string or comment `frames[-1]` from `position`. Its token begins at `start`.

    Return the position at which code resumes, or None if the line ends first.
    """
    while frames and isinstance(rule := frames[-1], Delimited):
        match = _compile_body_pattern(rule).match(line, position)
        assert match
        kind, position = match.lastgroup, match.end()
        if kind == "opener":
            frames.append(rule)
            continue
        is_continued = kind == "splice" or (kind is None and rule.is_multiline)
        end = match.start(kind) if kind and rule.splits_delimiters else position
        if kind == "field" and (name := match.groupdict().get("name")):
            tokens += [("string", line[start : position - len(name)]), ("word", name)]
            start = position
            continue
        if is_continued:
            tokens += [("string_part", line[start:] + "\n")] * (not rule.is_comment)
            return None
        # A line that starts within a string must complete the `string_part` before it.
        if not rule.is_comment and (end > start or start == 0):
            tokens.append(("string", line[start:end]))
        if end < position:
            tokens.append(("operator" if kind == "field" else "string", line[end:position]))
        if kind is None:
            # An unclosed string ends with its line, and so do the one-line strings around it.
            ended = (isinstance(frame, Delimited) and not frame.is_multiline for frame in frames)
            del frames[list(ended).index(True) :]
            return None
        if kind == "field":
            frames.append(0)
        else:
            frames.pop()
    return position


def _is_after_operand(tokens: list[Token], state: LexerState) -> bool:
    """Return whether a JavaScript "/" after `tokens` is a division."""
    if not tokens:
        return state.follows_operand
    kind, text = tokens[-1]
    if kind == "word":
        return text not in _WORDS_BEFORE_REGEX or tokens[-2:-1] == [("operator", ".")]
    if kind != "operator":
        return not text.endswith("${")
    if text != ")":
        return text in ("]", "++", "--")
    depth = 0
    for index in range(len(tokens) - 1, max(0, len(tokens) - _MAX_NESTING), -1):
        if not (depth := depth + _BRACKET_DEPTHS.get(tokens[index][1], 0)):
            is_method = index > 1 and tokens[index - 2][1] == "."
            return is_method or tokens[index - 1][1] not in ("if", "for", "while")
    return True


@cache
def _compile_code_pattern(language: str) -> re.Pattern[str]:
    """Return the pattern of the next token. The group `_N` opens `delimited[N]`."""
    syntax = LANGUAGES[language]
    openers = (f"(?P<_{index}>{rule.opener})" for index, rule in enumerate(syntax.delimited))
    operators = map(re.escape, sorted(syntax.operators.split(), key=len, reverse=True))
    # In `a?.5:1`, the point belongs to the number.
    operator = rf"(?:{'|'.join(operators)})(?!(?<=\?\.)\d)|[!-/:-@\[-`{{-~]"
    return re.compile(
        rf"[\s\ufeff]*+(?:{'|'.join(openers)}|(?P<comment>(?:{syntax.line_comment}).*|\\$)"
        rf"|(?P<string>{syntax.literal})|(?P<number>{syntax.number})|(?P<word>{syntax.word})"
        rf"|(?P<operator>{operator})|(?P<symbol>.))"
    )


@lru_cache(1024)
def _resolve_rule(rule: Delimited, opener: str) -> Delimited:
    """Return `rule` with the closer that matches the text `opener`."""
    match = re.match(rule.opener, opener)
    groups = match.groups() if match else ()
    closer = re.sub(r"<(\d)>", lambda slot: re.escape(groups[int(slot[1]) - 1]), rule.closer)
    return rule._replace(closer=closer)


@lru_cache(1024)
def _compile_body_pattern(rule: Delimited) -> re.Pattern[str]:
    """Return a pattern that skips to the next delimiter within `rule`, or to the line's end."""
    ends = {"closer": rule.closer, "field": rule.field, "splice": rule.splice}
    ends |= {"opener": rule.opener} if rule.nests else {}
    groups = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in ends.items())
    any_end = re.sub(r"\?P<\w+>", "?:", groups)
    return re.compile(rf"(?:{rule.escape}|(?!{any_end}).)*+(?:{groups})?")

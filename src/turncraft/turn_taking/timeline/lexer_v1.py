"""Version 1 of the lexical rules, for policies with `token_rules: 1`. It must never change."""

import re
from dataclasses import dataclass

from turncraft.turn_taking.timeline.lexer import Token


@dataclass(frozen=True)
class _Syntax:
    keywords: str
    line_comment: str = "//"
    block_comment: tuple[str, str] | None = ("/*", "*/")
    # Quotes that may span lines. Any other string ends with its line, even if it is unclosed.
    long_quotes: tuple[str, ...] = ()
    backslash_escapes: bool = True
    ignores_case: bool = False


_C_KEYWORDS = (
    "break case char const continue default do double else enum extern float for goto if int long "
    "return short signed sizeof static struct switch typedef union unsigned void volatile while "
)
_OOP_KEYWORDS = "catch class false new null private protected public this throw true try "

_LANGUAGES = {
    "java": _Syntax(
        _C_KEYWORDS + _OOP_KEYWORDS + "abstract assert boolean byte extends final finally "
        "implements import instanceof interface package super synchronized throws var",
        long_quotes=('"""',),
    ),
    "c": _Syntax(_C_KEYWORDS + "bool define include"),
    "cpp": _Syntax(
        _C_KEYWORDS + _OOP_KEYWORDS + "auto bool constexpr define delete friend include inline "
        "namespace nullptr operator template typename using virtual"
    ),
    "csharp": _Syntax(
        _C_KEYWORDS + _OOP_KEYWORDS + "abstract as async await base bool byte decimal finally "
        "foreach in interface internal is namespace object out override readonly ref string using "
        "var virtual",
        long_quotes=('"""',),
    ),
    "dart": _Syntax(
        _C_KEYWORDS + _OOP_KEYWORDS + "abstract as async await bool dynamic extends final finally "
        "implements import in is late required super var with",
        long_quotes=('"""', "'''"),
    ),
    "javascript": _Syntax(
        _OOP_KEYWORDS + "async await break case const continue default delete do else export "
        "extends finally for function if import in instanceof let of return static super switch "
        "typeof undefined var void while yield",
        long_quotes=("`",),
    ),
    "python": _Syntax(
        "False None True and as assert async await break class continue def del elif else except "
        "finally for from global if import in is lambda nonlocal not or pass raise return try "
        "while with yield",
        line_comment="#",
        block_comment=None,
        long_quotes=('"""', "'''"),
    ),
    "r": _Syntax(
        "FALSE Inf NA NULL NaN TRUE break else for function if in next repeat while",
        line_comment="#",
        block_comment=None,
    ),
    "sql": _Syntax(
        "all and as asc between by case create cross delete desc distinct drop else end exists "
        "from full group having in inner insert into is join left like limit not null on or order "
        "outer right select set table then union update values when where with",
        line_comment="--",
        backslash_escapes=False,
        ignores_case=True,
    ),
}
_OPERATORS = r"<<=|>>=|===|!==|\+\+|--|&&|\|\||<<|>>|->|=>|::|\*\*|[-+*/%&|^<>=!]=|[!-/:-@\[-`{-~]"


def _compile_pattern(syntax: _Syntax) -> re.Pattern[str]:
    openers = [*syntax.long_quotes, *(syntax.block_comment or ())[:1]]
    escape = r"\\.?|" if syntax.backslash_escapes else ""
    return re.compile(
        rf"(?P<comment>{re.escape(syntax.line_comment)}.*)"
        rf"|(?P<opener>{'|'.join(map(re.escape, openers)) or '(?!)'})"
        rf"""|(?P<string>"(?:{escape}[^"])*+"?|'(?:{escape}[^'])*+'?)"""
        r"|(?P<number>\.?\d(?:[eE][-+]\d|[\w.])*)"
        r"|(?P<word>[\w$]+)"
        rf"|(?P<operator>{_OPERATORS})"
        r"|(?P<symbol>\S)"
    )


class LexerV1:
    """Has the interface of `Lexer`. Its state is the pending closing delimiter, or ""."""

    initial_state = ""

    def __init__(self, language: str) -> None:
        self._syntax = _LANGUAGES[language]
        self._pattern = _compile_pattern(self._syntax)
        self.keywords = frozenset(self._syntax.keywords.split())

    def scan_end(self, closer: str) -> list[Token]:
        return []

    def scan_line(self, line: str, closer: str) -> tuple[list[Token], str]:
        syntax, position = self._syntax, 0
        tokens: list[Token] = []
        while True:
            if closer:
                end = line.find(closer, position)
                if closer in syntax.long_quotes:
                    content = line[position : end if end >= 0 else None].strip()
                    tokens.append(("string", closer + content))
                if end < 0:
                    return tokens, closer
                position, closer = end + len(closer), ""
            for match in self._pattern.finditer(line, position):
                kind, text = match.lastgroup or "", match.group()
                if kind == "opener":
                    delimiters = syntax.block_comment
                    closer = delimiters[1] if delimiters and text == delimiters[0] else text
                    position = match.end()
                    break
                if kind != "comment":
                    is_folded = kind == "word" and syntax.ignores_case
                    tokens.append((kind, text.lower() if is_folded else text))
            else:
                return tokens, ""

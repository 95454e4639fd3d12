"""The lexical rules of each language. A change to them needs a new `tokenizer.TOKEN_RULES`."""

from dataclasses import dataclass
from typing import NamedTuple

NEVER = "(?!)"
# `\w` lacks the combining marks and joiners that scripts such as Devanagari need.
WORD_CHARACTERS = (
    r"\w\xb7\u0300-\u167f\u1700-\u1dff\u200c\u200d\u20d0-\u20f0\u2cef-\u2dff\u302a-\u302f\u3099"
    r"\u309a\ua66f-\uabed\ufb1e\ufe00-\ufe0f\ufe20-\ufe2f\U00010000-\U0001efff\U000e0100-\U000e01ef"
)


class Delimited(NamedTuple):
    """A string or a block comment. Each text is a regular expression.

    In `closer`, "<1>" and "<2>" stand for the text of those groups of `opener`.
    """

    opener: str
    closer: str
    # Text that neither closes it nor opens a field.
    escape: str = r"\\."
    # If false, it ends with its line even if it is unclosed, unless `splice` ends that line.
    is_multiline: bool = False
    splice: str = NEVER
    # Opens interpolated code, which "}" closes. A group `name` is a variable without braces.
    field: str = NEVER
    is_comment: bool = False
    # Whether `opener` within it opens a further level.
    nests: bool = False
    # Whether its quotes and braces are tokens of their own, as in a Python f-string.
    splits_delimiters: bool = False


_BLOCK_COMMENT = Delimited(r"/\*", r"\*/", NEVER, is_multiline=True, is_comment=True)
_QUOTE, _SPLICE = "([\"'])", r"\\$"
_EXPONENT = r"(?:[eE][-+]?\d)?\w*"
_HEXADECIMAL = r"0[xX](?:[pP][-+]|\w|\.(?=\w*[pP]))*"
_NUMBER = rf"{_HEXADECIMAL}|(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*){_EXPONENT}"
# In `1..5` and `1.abs()`, the point is no part of the number.
_NUMBER_WITHOUT_FINAL_POINT = rf"0[xX]\w*|(?:\d[\d_]*(?:\.\d[\d_]*)?|\.\d[\d_]*){_EXPONENT}"


@dataclass(frozen=True)
class LanguageSyntax:
    """`keywords` and `operators`, which are those of several characters, are lists with spaces.

    The other texts are regular expressions. The first of `delimited` that matches applies.
    """

    keywords: str
    operators: str
    delimited: tuple[Delimited, ...]
    line_comment: str = "//"
    number: str = _NUMBER
    word: str = f"[{WORD_CHARACTERS}$]+"
    # A literal that is matched whole, within one line.
    literal: str = NEVER
    # The text that follows ":" in a field, if the language has format specifications.
    format_spec: Delimited | None = None
    ignores_case: bool = False
    has_indentation: bool = False
    has_regex_literals: bool = False


_C_OPERATORS = "++ -- && || << >> <= >= == != += -= *= /= %= &= |= ^= <<= >>= "
_CONTROL_KEYWORDS = "break case continue default do else for if return switch while "
_CLASS_KEYWORDS = _CONTROL_KEYWORDS + "catch class false new static this throw true try void "
_C_KEYWORDS = _CONTROL_KEYWORDS + (
    "auto bool char const define double enum extern false float goto include inline int long "
    "nullptr register short signed sizeof static struct true typedef union unsigned void volatile "
)
_C_PREFIX = "(?:u8|[uUL])?"
_C_NUMBER = r"\.?\d(?:[eEpP][-+]|'\w|[\w.])*"
_C_HEADER_NAME = r"(?:(?<=include)|(?<=include ))<[\w./+-]+>"
_C_COMMENTS = (_BLOCK_COMMENT, Delimited(r"//(?=.*\\$)", NEVER, NEVER, False, _SPLICE, NEVER, True))
_DART_FIELD = r"\$(?:\{|(?P<name>[A-Za-z_]\w*))"
_TRIPLE_QUOTE = "(\"\"\"|''')"
_PYTHON_PREFIX = "(?i:[bu]|b?r|rb)?"


def _list_python_templates(prefix: str, escape: str) -> list[Delimited]:
    """Return the rules of the f-strings and t-strings that start with `prefix`."""
    rule = Delimited(
        "", "<1>", rf"{escape}|\{{\{{", splice=_SPLICE, field=r"\{", splits_delimiters=True
    )
    return [
        rule._replace(opener=prefix + _TRIPLE_QUOTE, is_multiline=True),
        rule._replace(opener=prefix + _QUOTE),
    ]


LANGUAGES = {
    "java": LanguageSyntax(
        _CLASS_KEYWORDS + "abstract assert boolean byte char const double enum extends final "
        "finally float goto implements import instanceof int interface long native null package "
        "private protected public short super synchronized throws transient var volatile",
        _C_OPERATORS + ">>> >>>= -> :: ...",
        (_BLOCK_COMMENT, Delimited('"""', '"""', is_multiline=True), Delimited(_QUOTE, "<1>")),
    ),
    "c": LanguageSyntax(
        _C_KEYWORDS + "restrict",
        _C_OPERATORS + "-> ... ##",
        (*_C_COMMENTS, Delimited(_C_PREFIX + _QUOTE, "<1>", splice=_SPLICE)),
        number=_C_NUMBER,
        literal=_C_HEADER_NAME,
    ),
    "cpp": LanguageSyntax(
        _C_KEYWORDS + _CLASS_KEYWORDS + "and const_cast constexpr decltype delete dynamic_cast "
        "explicit friend mutable namespace noexcept not operator or private protected public "
        "reinterpret_cast static_assert static_cast template typename using virtual",
        _C_OPERATORS + "-> ... ## :: .* ->* <=>",
        (
            *_C_COMMENTS,
            Delimited(rf'{_C_PREFIX}R"([^\s()\\]{{0,16}})\(', r'\)<1>"\w*', NEVER, True),
            Delimited(_C_PREFIX + _QUOTE, r"<1>(?:_\w*|sv?\b)?", splice=_SPLICE),
        ),
        number=_C_NUMBER,
        literal=_C_HEADER_NAME,
    ),
    "csharp": LanguageSyntax(
        _CLASS_KEYWORDS + "abstract as async await base bool byte char checked const decimal "
        "delegate double enum event explicit extern finally float foreach goto implicit in int "
        "interface internal is lock long namespace null object operator out override params "
        "private protected public readonly ref sbyte sealed short sizeof string struct typeof "
        "uint ulong ushort using var virtual volatile",
        _C_OPERATORS + ">>> >>>= -> :: => ?? ??= ..",
        (
            _BLOCK_COMMENT,
            Delimited(r'\$("{3,})', "<1>", NEVER, True, field=r"\{"),
            Delimited(r'\$\$("{3,})', "<1>", NEVER, True, field=r"\{\{(?!\{)"),
            Delimited(r'\${0,9}("{3,})', "<1>(?:u8)?", NEVER, True),
            Delimited(r'(?:\$@|@\$)"', '"', r'""|\{\{', True, field=r"\{"),
            Delimited('@"', '"(?:u8)?', '""', True),
            Delimited(r'\$"', '"', r"\\.|\{\{", field=r"\{"),
            Delimited(_QUOTE, "<1>(?:u8)?"),
        ),
        number=_NUMBER_WITHOUT_FINAL_POINT,
        word=f"@?[{WORD_CHARACTERS}]+",
        format_spec=Delimited("", r"(?=\})", NEVER, splits_delimiters=True),
    ),
    "dart": LanguageSyntax(
        _CLASS_KEYWORDS + "abstract as assert async await bool const double dynamic enum extends "
        "final finally implements import in int is late null required rethrow super var with",
        _C_OPERATORS + ">>> >>>= => ?? ??= ?. ?.. .. ... ...? ~/ ~/=",
        (
            _BLOCK_COMMENT._replace(nests=True),
            Delimited("r" + _TRIPLE_QUOTE, "<1>", NEVER, True),
            Delimited("r" + _QUOTE, "<1>", NEVER),
            Delimited(_TRIPLE_QUOTE, "<1>", is_multiline=True, field=_DART_FIELD),
            Delimited(_QUOTE, "<1>", field=_DART_FIELD),
        ),
        line_comment="//|^#!",
        number=_NUMBER_WITHOUT_FINAL_POINT,
    ),
    "javascript": LanguageSyntax(
        _CLASS_KEYWORDS + "async await const debugger delete export extends finally function "
        "import in instanceof let null of super typeof undefined var with yield",
        _C_OPERATORS + ">>> >>>= === !== ** **= => ... ?? ??= ?. &&= ||=",
        (
            _BLOCK_COMMENT,
            Delimited("`", "`", is_multiline=True, field=r"\$\{"),
            Delimited(_QUOTE, "<1>", splice=_SPLICE),
        ),
        line_comment="//|^#!",
        word=f"#?[{WORD_CHARACTERS}$]+",
        has_regex_literals=True,
    ),
    "python": LanguageSyntax(
        "False None True and as assert async await break class continue def del elif else except "
        "finally for from global if import in is lambda nonlocal not or pass raise return try "
        "while with yield",
        "** // << >> <= >= == != += -= *= /= %= &= |= ^= @= <<= >>= **= //= -> := ...",
        (
            *_list_python_templates("(?i:[ft])", r"\\N\{[^}\"']*\}|\\[^{]"),
            *_list_python_templates("(?i:r[ft]|[ft]r)", r"\\[^{]"),
            Delimited(_PYTHON_PREFIX + _TRIPLE_QUOTE, "<1>", is_multiline=True),
            Delimited(_PYTHON_PREFIX + _QUOTE, "<1>", splice=_SPLICE),
        ),
        line_comment="#",
        word=f"[{WORD_CHARACTERS}]+",
        format_spec=Delimited("", r"(?=\})", NEVER, field=r"\{", splits_delimiters=True),
        has_indentation=True,
    ),
    "r": LanguageSyntax(
        "FALSE Inf NA NULL NaN TRUE break else for function if in next repeat while",
        "<- <<- -> ->> <= >= == != && || |> :: ::: := ** [[ %% %/% %*% %in% %o% %>%",
        (
            Delimited(rf"[rR]{_QUOTE}(-*)\(", r"\)<2><1>", NEVER, True),
            Delimited(rf"[rR]{_QUOTE}(-*)\[", r"\]<2><1>", NEVER, True),
            Delimited(rf"[rR]{_QUOTE}(-*)\{{", r"\}<2><1>", NEVER, True),
            Delimited(_QUOTE, "<1>", is_multiline=True),
        ),
        line_comment="#",
        # The name of a user's operator is the student's text, so it is a word.
        word=rf"[{WORD_CHARACTERS}.]+|`(?:\\.|[^`])*+`?|%(?!(?:[/*o>]|in)?%)[^%\s]*%",
    ),
    "sql": LanguageSyntax(
        "all alter and as asc between by case check constraint create cross default delete desc "
        "distinct drop else end except exists false foreign from full group having in inner insert "
        "intersect into is join key left like limit not null offset on or order outer over primary "
        "references right select set table then true union unique update using values view when "
        "where with",
        "<= >= <> != == || :: := << >> -> ->>",
        (
            _BLOCK_COMMENT,
            Delimited("[eE]'", "'", r"''|\\.", True),
            Delimited("[bBnNxX]?'", "'", "''", True),
        ),
        line_comment="--",
        word=rf'[{WORD_CHARACTERS}$]+|"(?:""|[^"])*+"?|`[^`]*`?',
        ignores_case=True,
    ),
}

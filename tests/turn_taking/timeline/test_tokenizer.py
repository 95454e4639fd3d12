import ast
import importlib
import inspect
import io
import pickle
import sys
import tokenize
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turncraft.errors import InputError
from turncraft.turn_taking.timeline.edit_distance import EditDistanceCalculator
from turncraft.turn_taking.timeline.languages import LANGUAGES
from turncraft.turn_taking.timeline.tokenizer import TOKEN_RULES, Tokenizer

# Each source is followed by its tokens, separated by "¦". Every word of a student has "Zoë" in it.
EXAMPLES = [
    ("java", "int Zoë=1.5e-3; // Zoë\nZoë>>>=0xE+1;", "int¦Zoë¦=¦1.5e-3¦;¦Zoë¦>>>=¦0xE¦+¦1¦;"),
    ("java", "a /* Zoë\r\nc */ d /* open\ne", "a¦d"),
    ("java", 's="Zoë // \\" b"+\'"\';"open\nx', 's¦=¦"Zoë // \\" b"¦+¦\'"\'¦;¦"open¦x'),
    ("java", 'f("""\n\\"""Zoë\n\n""",x)', 'f¦(¦"""\n\\"""Zoë\n\n"""¦,¦x¦)'),
    ("c", "#include <Zoë.h>\np->n=L'a'; // \\\nZoë\nx", "#¦include¦<Zoë.h>¦p¦->¦n¦=¦L'a'¦;¦x"),
    ("c", '#define A \\\n"Zoë\\\nb" c', '#¦define¦A¦"Zoë\\\nb"¦c'),
    ("cpp", 'n=2\'500<=>R"x(Zoë)"\n)x";', 'n¦=¦2\'500¦<=>¦R"x(Zoë)"\n)x"¦;'),
    ("csharp", '@"D:\\"+@"Zoë""\n"??@if[1..2]', '@"D:\\"¦+¦@"Zoë""\n"¦??¦@if¦[¦1¦..¦2¦]'),
    ("csharp", '$"{{Zoë{a+f("b"):0.#Zoë}!";', '$"{{Zoë{¦a¦+¦f¦(¦"b"¦)¦:¦0.#Zoë¦}!"¦;'),
    ("csharp", '$$"""{Zoë}{{a}}"""+""""a"""b""""', '$$"""{Zoë}{{¦a¦}}"""¦+¦""""a"""b""""'),
    ("dart", "a /* b /* Zoë\n*/ c */ ~/ 1.abs()", "a¦~/¦1¦.¦abs¦(¦)"),
    ("dart", "'Zoë $b ${m['k']}'+r'$a\\'", "'Zoë $¦b¦ ${¦m¦[¦'k'¦]¦}'¦+¦r'$a\\'"),
    ("javascript", "x=/[/*]Zoë/g\ny=a/b/c", "x¦=¦/[/*]Zoë/g¦y¦=¦a¦/¦b¦/¦c"),
    ("javascript", "if(a)/'/.b(c)/2\n/3", "if¦(¦a¦)¦/'/¦.¦b¦(¦c¦)¦/¦2¦/¦3"),
    ("javascript", "return /\\/*\na?.5:b?.#c", "return¦/\\/*¦a¦?¦.5¦:¦b¦?.¦#c"),
    ("javascript", "`Zoë\n${f({a:`b`})}c`/2", "`Zoë\n${¦f¦(¦{¦a¦:¦`b`¦}¦)¦}c`¦/¦2"),
    ("javascript", "<a b={c}/></a>;", "<¦a¦b¦=¦{¦c¦}¦/¦>¦<¦/¦a¦>¦;"),
    ("python", "a//=b # Zoë\nrb'''Zoë\n# e''' f", "a¦//=¦b¦rb'''Zoë\n# e'''¦f"),
    ("python", "if a:\n\tb(c,\n  d)\n\n# e\n\tf", "if¦a¦:¦<indent>¦b¦(¦c¦,¦d¦)¦f¦<dedent>"),
    ("python", "a = \\\n  b", "a¦=¦b"),
    ("python", "f'Zoë{{{a!r:>{w}Zoë}'", "f'¦Zoë{{¦{¦a¦!¦r¦:¦>¦{¦w¦}¦Zoë¦}¦'"),
    ("python", 't"""\n{a["k"]}\n"""', 't"""¦\n¦{¦a¦[¦"k"¦]¦}¦\n¦"""'),
    ("r", "Zoë.b<<-`Zoë c`%Zoë%d%in%'Zoë\n'", "Zoë.b¦<<-¦`Zoë c`¦%Zoë%¦d¦%in%¦'Zoë\n'"),
    ("r", 'r"-(Zoë)")-"|>x[[1L]] # Zoë', 'r"-(Zoë)")-"¦|>¦x¦[[¦1L¦]¦]'),
    ("sql", "SELECT 'Zoë''s\\'<>\"Zoë b\" -- Zoë", "select¦'Zoë''s\\'¦<>¦\"zoë b\""),
    ("words", " a//b  c\n", "a//b¦c"),
]  # fmt: skip
PROGRAMS = {name: [text for key, text, _ in EXAMPLES if key == name] for name in LANGUAGES}


def measure_distance(language, before, after):
    calculator = EditDistanceCalculator.from_final_snapshot(Tokenizer(language), after)
    return calculator.measure_distance(before)


@pytest.mark.parametrize(("language", "text", "tokens"), EXAMPLES)
def test_text_is_split_by_the_lexical_rules_of_its_language(language, text, tokens):
    assert Tokenizer(language).tokenize_text(text) == tokens.split("¦")


@pytest.mark.parametrize(
    ("language", "before", "after", "expected"),
    [
        ("python", "while a:\n  b()\n  return c", "while a:\n  b()\nreturn c", 2),
        ("python", 'f"{n}"', 'f"{hits / len(rows) * 10}"', 8),
        ("python", "p / q", "p // q", 1),
        ("python", "def f():\n  pass", 'def f():\n  """A\n\n  b\n  c\n  """\n  pass', 1),
        ("python", '"""a\nb\nc"""', '"""a\nB\nc"""', 1),
        ("java", 's = "";', 's = """\n  a\n  b\n  """;', 1),
        ("javascript", "r = /a\\/*/;", "r = /a\\/*/;\nlet k = 0;", 5),
        ("javascript", "`${n}`", "`${row.map(v => v + 1).sort()}`", 14),
        ("cpp", "long k = 9'000;", "long k = 9'000; int j = k + 1;", 7),
        ("csharp", 's = @"D:\\";', 's = @"D:\\"; int k = 0;', 5),
        ("dart", "f();", "/* a /* b */ c */ f();", 0),
        ("r", "k < -2", "k<-2", 2),
        *((language, "k = 1", "संख्या = 1", 1) for language in LANGUAGES),
    ],
)
def test_change_has_the_distance_of_its_tokens(language, before, after, expected):
    assert measure_distance(language, before, after) == expected


@pytest.mark.parametrize(("unfinished", "missing_count"), [("g(", 1), ("g(f'{", 3), ("g('", 2)])
def test_unclosed_python_bracket_keeps_the_later_blocks(unfinished, missing_count):
    template = "if a:\n  {}\nfor b in c:\n  if b:\n    d()\ne()"
    finished = {"g(": "g()", "g(f'{": "g(f'{}')", "g('": "g('')"}[unfinished]
    assert (
        measure_distance("python", *map(template.format, (unfinished, finished))) == missing_count
    )


def test_combining_marks_belong_to_an_identifier():
    characters = map(chr, range(sys.maxunicode))
    name = "a" + "".join(mark for mark in characters if unicodedata.category(mark)[0] == "M")
    assert Tokenizer("python").tokenize_text(f"\ufeff{name}≤1") == [name, "≤", "1"]


def list_standard_tokens(source):
    """Return the tokens of `tokenize`, with the differences that docs/languages.md lists."""
    tokens, previous_name = [], ""
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        name = tokenize.tok_name[token.type]
        if name in ("INDENT", "DEDENT"):
            tokens.append(f"<{name.lower()}>")
        elif name.endswith("_MIDDLE"):
            tokens += [None] * (name != previous_name and token.string != "")
        elif name not in ("COMMENT", "NL", "NEWLINE", "ENDMARKER"):
            tokens.append(token.string)
        previous_name = name
    return tokens


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "statistics", "traceback"])
def test_python_tokens_equal_those_of_the_tokenize_module(module):
    source = inspect.getsource(importlib.import_module(module))
    lines, tokenizer = source.split("\n"), Tokenizer("python")
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    assert functions
    for function in functions:
        text = "\n".join(lines[function.lineno - 1 : function.end_lineno])
        pairs = zip(tokenizer.tokenize_text(text), list_standard_tokens(text), strict=True)
        assert all(expected in (actual, None) for actual, expected in pairs), function.name


@pytest.mark.parametrize("language", LANGUAGES)
@settings(derandomize=True, deadline=None, max_examples=15)
@given(data=st.data())
def test_every_prefix_is_tokenized_consistently_and_without_students_words(language, data):
    fragments = [*PROGRAMS[language], *"\n\n\"'`{}()\\/$:", "/*", "  ", '"""', "\0"]
    program = "".join(data.draw(st.lists(st.sampled_from(fragments), min_size=3, max_size=10)))
    cached, by_class = Tokenizer(language), Tokenizer(language, by_class=True)
    complete = cached.tokenize_text(program)
    for end in range(len(program) + 1):
        prefix = program[:end]
        tokens, classes = cached.tokenize_text(prefix), by_class.tokenize_text(prefix)
        assert tokens == Tokenizer(language).tokenize_text(prefix)
        assert len(classes) == len(tokens)
        assert "\r" not in tokens
        assert "zo" not in " ".join(classes).lower()
        # Further lines change no token but the last, which may be an open string.
        if program[end : end + 1] == "\n":
            settled = "¦".join(tokens).replace("¦<dedent>", "").split("¦")[:-1]
            assert [token for token in complete if token != "<dedent>"][: len(settled)] == settled


def test_tokens_by_class_omit_identifiers_literals_and_comments():
    tokens = Tokenizer("java", by_class=True).tokenize_text('if (Zoë > 42) say("hi") ☃ // Zoë')
    assert " ".join(tokens) == "if ( <identifier> > <number> ) <identifier> ( <string> ) <symbol>"


def test_pickled_tokenizer_keeps_its_encoding():
    tokenizer = Tokenizer("python")
    expected = tokenizer.encode_text(PROGRAMS["python"][0])
    assert pickle.loads(pickle.dumps(tokenizer)).encode_text(PROGRAMS["python"][0]) == expected


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        ("python", "if a // b:\n  '''d\n# e''' f", "if¦a¦/¦/¦b¦:¦'''d¦'''# e¦f"),
        ("r", "a.b<-1", "a¦.¦b¦<¦-¦1"),
        ("sql", "SELECT 'a\\' /* b\n*/ -- c", "select¦'a\\'"),
    ],
)
def test_rules_of_version_1_are_unchanged(language, text, tokens):
    assert Tokenizer(language, rules=1).tokenize_text(text) == tokens.split("¦")


def test_newer_rules_are_rejected():
    with pytest.raises(InputError, match=f"token_rules={TOKEN_RULES + 1} is unknown"):
        Tokenizer("java", rules=TOKEN_RULES + 1)

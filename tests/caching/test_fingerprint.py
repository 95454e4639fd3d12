import os
import shutil
import subprocess
import sys

import pytest

from turncraft.caching import fingerprint

CALLEE = """
from turncraft.caching.kernels import compile_kernel
@compile_kernel
def factor():
    return 2
"""
ENTRY_POINT = """
from turncraft.caching.kernels import compile_kernel
from turncraft.toy.callee import factor
@compile_kernel
def scaled(value):
    return value * factor()
"""
PROGRAM = """
from pathlib import Path
from turncraft.caching.fingerprint import compute_fingerprint
def later():
    from turncraft.toy import caller
print(compute_fingerprint(Path(__file__)))
"""


@pytest.fixture
def toy(repository, tmp_path):
    """A copy of the package with a toy subpackage, and a way to run code against it."""
    unused = shutil.ignore_patterns("turn_taking", "online", "report", "cli", "workflow", "config")
    shutil.copytree(repository / "src/turncraft", tmp_path / "turncraft", ignore=unused)
    directory = tmp_path / "turncraft/toy"
    directory.mkdir()
    for name, source in {
        "__init__": "",
        "callee": CALLEE,
        "caller": ENTRY_POINT,
        "apart": "",
    }.items():
        (directory / f"{name}.py").write_text(source)

    def run_program(program, cache=tmp_path / "cache"):
        (tmp_path / "program.py").write_text(program)
        env = os.environ | {"TURNCRAFT_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=env).split()

    return directory, run_program


def test_a_fingerprint_follows_imports_and_ignores_comments(toy):
    directory, run = toy
    first = run(PROGRAM)
    (directory / "callee.py").write_text(f'"""A docstring."""\n# A comment.\n\n{CALLEE}')
    (directory / "apart.py").write_text("UNUSED = 1")
    assert run(PROGRAM) == first
    (directory / "callee.py").write_text(CALLEE.replace("2", "3"))
    edited = run(PROGRAM)
    assert edited != first
    (directory / "page.html").write_text("A template beside a module.")
    assert run(PROGRAM) != edited


def test_a_fingerprint_covers_a_users_module_beside_the_file(toy, tmp_path):
    _, run = toy
    (tmp_path / "mine.py").write_text("RATE = 1")
    first = run(PROGRAM + "from mine import RATE")
    (tmp_path / "mine.py").write_text("RATE = 2")
    assert run(PROGRAM + "from mine import RATE") != first


def test_a_kernel_is_cached_until_a_callee_in_another_file_changes(toy):
    directory, run = toy
    program = "from turncraft.toy.caller import *\nprint(scaled(5), len(scaled.stats.cache_hits))"
    assert run(program) == [b"10", b"0"]
    assert run(program) == [b"10", b"1"]
    (directory / "callee.py").write_text(CALLEE.replace("2", "3"))
    assert run(program) == [b"15", b"0"]
    assert run(program, cache=directory / "callee.py" / "cannot be written") == [b"15", b"0"]


def test_truncated_cache_entries_are_rebuilt(toy, tmp_path):
    _, run = toy
    program = "from turncraft.toy.caller import *\nprint(scaled(5), len(scaled.stats.cache_hits))"
    run(program)
    for size in (0, 40):
        for entry in (tmp_path / "cache").glob("*/*"):
            entry.write_bytes(entry.read_bytes()[:size])
        assert run(program) == [b"10", b"0"]
    assert run(program) == [b"10", b"1"]


def test_edit_between_import_and_first_call_is_not_paired_with_the_old_code(toy):
    directory, run = toy
    start = "import pathlib, time\nfrom turncraft.toy.caller import *\ntime.sleep(0.05)\n"
    edited = CALLEE.replace("2", "3")
    edit = f"pathlib.Path({str(directory / 'callee.py')!r}).write_text({edited!r})\n"
    assert run(f"{start}{edit}print(scaled(5))") == [b"10"]
    assert run(f"{start}print(scaled(5))") == [b"15"]


def test_import_loads_no_numba_and_a_cached_call_loads_no_compiler(toy):
    directory, run = toy
    (directory / "apart.py").write_text(CALLEE.replace("2", "len({hash('2')})"))
    program = (
        "import sys\nfrom turncraft.toy.apart import factor\n"
        "print('numba' in sys.modules, factor(), 'numba.np.arraymath' in sys.modules)"
    )
    assert run(program) == [b"False", b"1", b"True"]
    assert run(program) == [b"False", b"1", b"False"]


def write_modules(directory, sources):
    for name, source in sources.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)


def list_reached_modules(file):
    modules, _ = fingerprint.find_transitive_imports(file)
    return {path.relative_to(file.parent).as_posix() for path in modules}


def test_relative_imports_and_package_initialisers_are_followed(tmp_path):
    sources = {
        "main.py": "import helpers.a",
        "helpers/__init__.py": "from . import b",
        "helpers/a.py": "from .inner.c import RATE",
        "helpers/b.py": "",
        "helpers/inner/c.py": "from ..d import *",
        "helpers/d.py": "RATE = 1",
    }
    write_modules(tmp_path, sources | {"helpers/unused.py": ""})
    assert list_reached_modules(tmp_path / "main.py") == sources.keys()


def test_lazy_import_is_followed_only_from_code_that_uses_it(tmp_path):
    stages = """
lazy from a import run_a
lazy from b import run_b
def call_a(value: run_b): return run_a()
def call_b(): return run_b()
def call_first(): return call_a()
"""
    sources = {"main.py": "from stages import call_first", "stages.py": stages, "a.py": ""}
    write_modules(tmp_path, sources | {"b.py": ""})
    assert list_reached_modules(tmp_path / "main.py") == sources.keys()
    write_modules(tmp_path, {"main.py": "import stages\nstages.call_b()"})
    assert "b.py" in list_reached_modules(tmp_path / "main.py")


@pytest.mark.parametrize(
    ("module", "distribution"),
    [
        ("dateutil", "python-dateutil"),
        ("yaml", "pyyaml"),
        ("zoneinfo", "tzdata"),
        ("numba", "llvmlite"),
        ("PIL", "pillow"),
    ],
)
def test_library_upgrade_changes_the_fingerprint(module, distribution, tmp_path, monkeypatch):
    write_modules(tmp_path, {"main.py": f"import {module}"})
    before = fingerprint.compute_fingerprint(tmp_path / "main.py")
    read_distribution = fingerprint._read_distribution
    monkeypatch.setattr(
        fingerprint,
        "_read_distribution",
        lambda name: ("999", []) if name == distribution else read_distribution(name),
    )
    assert fingerprint.compute_fingerprint(tmp_path / "main.py") != before


@pytest.mark.parametrize(
    ("script", "unrelated"),
    [
        ("parse_logs", "states"),
        ("build_reference_solutions", "inference"),
        ("select_features", "inference"),
        ("test_timing_effects", "online"),
        ("run_algorithm", "turn_taking"),
    ],
)
def test_rule_does_not_reach_an_unrelated_package(script, unrelated, repository):
    modules, _ = fingerprint.find_transitive_imports(repository / f"scripts/{script}.py")
    assert len(modules) > 5
    assert [path for path in modules if unrelated in path.parts] == []

"""What a fingerprint needs from one source file: a digest, and what each top-level name uses."""

import ast
import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from turncraft.caching import user_cache

# Pseudo-names for the statements that run on import, and for the use of a whole module.
MODULE_BODY = "<module>"
ALL_NAMES = "*"


class SourceSummary(NamedTuple):
    """`references` and `imports` give the local and the dotted names that a top-level name uses."""

    digest: str
    references: dict[str, list[str]]
    imports: dict[str, list[str]]


def summarise_source(file: Path) -> SourceSummary:
    """Return the summary of `file`. Parsing dominates the cost, so it is cached by content."""
    source = file.read_bytes()
    key = "syntax/" + hashlib.sha256(source + _hash_own_source()).hexdigest()
    if entry := user_cache.load_entry(key):
        return SourceSummary(*json.loads(entry))
    summary = _summarise_tree(_RuntimeCode().visit(ast.parse(source, file)))
    user_cache.store_entry(key, json.dumps(summary).encode())
    return summary


def _summarise_tree(tree: ast.Module) -> SourceSummary:
    references: dict[str, set[str]] = defaultdict(set)
    imports: dict[str, list[str]] = defaultdict(list)
    for statement in tree.body:
        match statement:
            case ast.Import() | ast.ImportFrom():
                for local_name, dotted_name in _iter_imports(statement):
                    imports[MODULE_BODY if local_name == "*" else local_name].append(dotted_name)
                    if not statement.is_lazy:
                        imports[MODULE_BODY].append(f"{dotted_name}.{MODULE_BODY}")
                continue
            # A decorator may register or call its function, so that counts as run on import.
            case ast.FunctionDef(name=name, decorator_list=[]) | ast.ClassDef(name=name):
                pass
            case _:
                name = MODULE_BODY
        nodes = list(ast.walk(statement))
        references[name].update(node.id for node in nodes if isinstance(node, ast.Name))
        imports[name] += [dotted for node in nodes for _, dotted in _iter_imports(node)]
    references[ALL_NAMES] = {*references, *imports}
    names = references[ALL_NAMES]
    return SourceSummary(
        hashlib.sha256(ast.dump(tree).encode()).hexdigest(),
        {name: sorted(used & names) for name, used in references.items()},
        dict(imports),
    )


def _iter_imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield the local and the dotted name of each import. Leading dots mark a relative one."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield alias.asname or alias.name.partition(".")[0], alias.name
    elif isinstance(node, ast.ImportFrom):
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
        for alias in node.names:
            yield alias.asname or alias.name, prefix + alias.name


@cache
def _hash_own_source() -> bytes:
    return hashlib.sha256(sys.version.encode() + Path(__file__).read_bytes()).digest()


class _RuntimeCode(ast.NodeTransformer):
    """Removes what never runs: docstrings and the annotations of functions."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

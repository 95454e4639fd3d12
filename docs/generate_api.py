"""Write docs/api.md, from the signatures and docstrings in the source. `make schema` runs this."""

import ast
import copy
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
LINE_LENGTH = 100
INTRODUCTION = """# API reference

`make schema` generates this page from the docstrings, so edit those and not this file. The
[walkthrough](walkthrough.md) and the pages on the [live tutor](live-tutor.md) and on
[your own algorithm](own-algorithm.md) show these names in use."""

# The public names by section and module. A name in `turncraft.__all__` is shown under `turncraft`.
SECTIONS = {
    "Analysis": {
        "api": "analyse Analysis",
        "turn_taking.simulation.corpus": "simulate SimulatedCorpus",
        "errors": "InputError",
    },
    "Trials": {
        "turn_taking.planning.plan": "plan_trial TrialPlan PowerPoint",
        "turn_taking.excursion.analysis": "analyse_trial TrialResult",
    },
    "Live tutor": {
        "turn_taking.runtime.policy": "Policy",
        "turn_taking.runtime.tutor": "Tutor Decision",
    },
    "Online learners": {
        "online.study": "run_experiment ExperimentResult",
        "online.question_policy": "QuestionPolicy Action",
        "online.dialogue.manager": "DialogueManager Dialogue DialogueAction",
    },
    "Algorithm plugins": {
        "online.interface": "Algorithm agent Agent Step Context Task NotApplicable "
        "between log_between near_one within_rewards",
        "online.agents.choice": "epsilon_greedy best_value softmax sample",
        "online.agents.traces": "Traces no_traces",
        "online.agents.dyna": "with_dyna",
        "online.randomness": "uniform below",
        "online.jit": "compiled",
    },
    "Workflow": {"cli.run": "snakefile"},
}

type Definition = ast.FunctionDef | ast.ClassDef


def parse_module(module: str) -> list[ast.stmt]:
    """Return the top-level statements of `turncraft.<module>`."""
    path = SOURCE / "turncraft" / f"{module.replace('.', '/')}.py"
    return ast.parse(path.read_text(encoding="utf-8")).body


def format_docstring(node: Definition) -> str:
    """Return the docstring as Markdown. Indented `name: text` entries become list items."""
    text = ast.get_docstring(node) or ""
    text = re.sub(r"^(\w+:)\n(?=    \S)", r"\1\n\n", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\*{0,2}\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}(?=\S)", "  ", text, flags=re.MULTILINE)


def format_signature(node: ast.FunctionDef, is_method: bool) -> str:
    """Return the signature as a code block. A method's `self` or `cls` is omitted."""
    arguments = copy.copy(node.args)
    arguments.args = arguments.args[is_method:]
    result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    parameters = ast.unparse(arguments).replace("=", " = ")
    if len(f"{node.name}({parameters}){result}") > LINE_LENGTH:
        # Split at the commas that are outside square brackets.
        lines = re.split(r", (?![^\[\]]*\])", parameters)
        parameters = "".join(f"\n    {line}," for line in lines) + "\n"
    return f"```python\n{node.name}({parameters}){result}\n```"


def is_property(node: ast.FunctionDef) -> bool:
    return any("property" in ast.unparse(decorator) for decorator in node.decorator_list)


def iter_attribute_rows(node: ast.ClassDef) -> Iterator[str]:
    """Yield a table row for each public field and property of the class."""
    for member, following in pairwise([*node.body, None]):
        match member, following:
            case ast.AnnAssign(ast.Name(name), annotation), ast.Expr(ast.Constant(str(text))):
                pass
            case ast.AnnAssign(ast.Name(name), annotation), _:
                text = ""
            case ast.FunctionDef(name, returns=annotation), _ if is_property(member):
                text = format_docstring(member)
            case _:
                continue
        if not name.startswith("_"):
            cells = [f"`{name}`", f"`{ast.unparse(annotation)}`", " ".join(text.split())]
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def iter_blocks(node: Definition, name: str, level: int = 3) -> Iterator[str]:
    """Yield the Markdown blocks of a function, or of a class and its public members."""
    yield f"{'#' * level} `{name}`"
    if isinstance(node, ast.FunctionDef):
        yield from (format_signature(node, level > 3), format_docstring(node))
        return
    yield (docstring := format_docstring(node))
    if "Attributes:" not in docstring and (rows := list(iter_attribute_rows(node))):
        yield "\n".join(["| attribute | type | description |", "| --- | --- | --- |", *rows])
    for member in node.body:
        if (
            isinstance(member, ast.FunctionDef)
            and member.name[0] != "_"
            and not is_property(member)
        ):
            yield from iter_blocks(member, f"{node.name}.{member.name}", level + 1)


def generate_page() -> str:
    """Return the text of docs/api.md."""
    imports = [node for node in parse_module("__init__") if isinstance(node, ast.ImportFrom)]
    exported_names = {alias.name for node in imports for alias in node.names}
    blocks = [INTRODUCTION]
    for title, modules in SECTIONS.items():
        blocks.append(f"## {title}")
        for module, names in modules.items():
            definitions = {getattr(node, "name", None): node for node in parse_module(module)}
            for name in names.split():
                prefix = "turncraft" if name in exported_names else f"turncraft.{module}"
                blocks += iter_blocks(definitions[name], f"{prefix}.{name}")
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(generate_page(), encoding="utf-8")

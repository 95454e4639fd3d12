"""The default config, its JSON Schema and its reference tables, written from the models.

Run from the root of a clone, by `make schema`.
"""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from turncraft.config.base import Settings
from turncraft.workflow.config import Config, get_default_values

MARKER = "<!-- `make schema` writes everything below this line. -->\n"

type Schema = dict[str, Any]


def generate_files(root: Path) -> dict[Path, str]:
    """Return the content of each generated file in the clone at `root`."""
    schema = Config.model_json_schema()
    models = {model.__name__: model for model in _list_subclasses(Settings)}
    for name, definition in {Config.__name__: schema, **schema["$defs"]}.items():
        descriptions = _read_field_docstrings(models[name])
        for key, field in definition["properties"].items():
            if key in descriptions:
                field["description"] = descriptions[key]
    page = root / "docs/config.md"
    introduction = page.read_text(encoding="utf-8").partition(MARKER)[0]
    header = "# The defaults, written by `make schema`. docs/config.md describes every key.\n"
    return {
        root / "config/config.yaml": header
        + "".join(_iter_yaml_lines(get_default_values(), schema, schema)),
        root / "workflow/schemas/config.schema.json": json.dumps(schema, indent=1) + "\n",
        page: introduction + MARKER + "".join(_iter_table_lines(schema)),
    }


def _list_subclasses(model: type[Settings]) -> list[type[Settings]]:
    return [model, *(each for child in model.__subclasses__() for each in _list_subclasses(child))]


def _read_field_docstrings(model: type[Settings]) -> dict[str, str]:
    """Pydantic can read these docstrings too, but would do so on every import."""
    descriptions = {}
    for each in reversed(model.__mro__[: model.__mro__.index(Settings)]):
        (definition,) = ast.parse(inspect.getsource(each)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    descriptions[key] = inspect.cleandoc(text)
    return descriptions


def _iter_yaml_lines(values: dict[str, Any], model: Schema, schema: Schema) -> Iterator[str]:
    for key, value in values.items():
        field = model["properties"][key]
        if model is schema:
            yield "\n"
        yield from (f"# {line}\n" for line in textwrap.wrap(field.get("description", ""), 96))
        if "$ref" in field:
            nested = _iter_yaml_lines(value, schema["$defs"][_get_reference_name(field)], schema)
            yield f"{key}:\n" + textwrap.indent("".join(nested), "  ")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{key}:\n" + "".join(f"  - {_format_flow_yaml(entry)}\n" for entry in value)
        else:
            yield f"{key}: {_format_flow_yaml(value)}\n"


def _format_flow_yaml(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10_000)[1:-2]


def _iter_table_lines(schema: Schema) -> Iterator[str]:
    for name, model in {"Top level": schema, **schema["$defs"]}.items():
        yield f"\n### {name}\n\n| key | type | default | meaning |\n| --- | --- | --- | --- |\n"
        for key, field in model["properties"].items():
            description = " ".join(field.get("description", "").split()).replace("|", "\\|")
            default = "required" if key in model.get("required", ()) else _format_default(field)
            yield f"| `{key}` | {_format_type(field)} | {default} | {description} |\n"


def _format_default(field: Schema) -> str:
    text = _format_flow_yaml(field.get("default"))
    return f"`{text}`" if len(text) <= 60 and "$ref" not in field else ""


def _format_type(field: Schema) -> str:
    if "$ref" in field:
        return f"[{_get_reference_name(field)}](#{_get_reference_name(field).lower()})"
    if options := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(map(_format_type, options))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum", [field.get("const")]))
    if field.get("type") == "array" and "items" in field:
        return f"list of ({_format_type(field['items'])})"
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = ", ".join(f"{sign} {field[key]:,}" for key, sign in signs.items() if key in field)
    kind = field.get("type", "any").replace("object", "map").replace("string", "text")
    return f"{kind} {bounds}".strip()


def _get_reference_name(field: Schema) -> str:
    return str(field["$ref"].rpartition("/")[2])


if __name__ == "__main__":
    for path, text in generate_files(Path()).items():
        path.write_text(text, encoding="utf-8")

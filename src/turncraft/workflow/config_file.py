"""Reads YAML configs, with duplicate keys refused and identifiers kept as typed.

YAML 1.1 reads `010` as 8, `1.10` as 1.1 and `no` as false, and Snakemake has parsed a config before
the workflow starts. `restore_text` therefore takes the original spelling from the file's nodes.
"""

from collections.abc import Iterator
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, TypeAliasType, get_args, get_origin

import yaml

from turncraft.config.base import Settings
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError

# The models of the fields that are stored as plain mappings.
_OVERRIDE_MODELS = {"settings": TurnTakingConfig}


def read_config_file(file: str | Path, model: type[Settings]) -> dict[str, Any]:
    """Return the content of `file`, with text wherever a field of `model` expects text."""
    root = _compose_nodes(file)
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise InputError(f"{file} must hold keys such as `corpora:` at its top level.")
    return dict(_restore_node(_construct_value(root), root, {model})) if root else {}


def restore_text(values: dict[str, Any], file: str | Path, model: type[Settings]) -> dict[str, Any]:
    """Return `values`, which Snakemake merged from `file` and other sources, with text as typed."""
    root = _compose_nodes(file)
    # The config of a Snakemake module is a nested mapping of the outer workflow's file.
    nested = (node for node in _iter_mappings(root, set()) if _construct_value(node) == values)
    return dict(_restore_node(values, next(nested, root), {model}))


def _compose_nodes(file: str | Path) -> yaml.Node | None:
    try:
        source = Path(file).expanduser().read_bytes()
        # JSON is valid YAML, except for indentation with tabs.
        source = source.replace(b"\t", b" ") if Path(file).suffix == ".json" else source
        root: yaml.Node | None = yaml.compose(source, yaml.CSafeLoader)
        for mapping in list(_iter_mappings(root, set())):
            _validate_unique_keys(mapping, file)
        _construct_value(root)  # Also expands merge keys in the nodes.
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from None
    return root


def _validate_unique_keys(mapping: yaml.MappingNode, file: str | Path) -> None:
    lines: dict[str, int] = {}
    for node, _ in mapping.value:
        key, line = str(node.value), node.start_mark.line + 1
        if key in lines and key != "<<":
            raise InputError(
                f'{file}: the key "{key}" is on line {lines[key]} and again on line {line}. '
                "Merge the two entries."
            )
        lines[key] = line


def _iter_mappings(node: yaml.Node | None, visited: set[int]) -> Iterator[yaml.MappingNode]:
    if isinstance(node, yaml.CollectionNode) and id(node) not in visited:
        visited.add(id(node))
        if is_mapping := isinstance(node, yaml.MappingNode):
            yield node
        for child in node.value:
            yield from _iter_mappings(child[1] if is_mapping else child, visited)


def _construct_value(node: yaml.Node | None) -> Any:
    return node and yaml.constructor.SafeConstructor().construct_document(node)


def _restore_node(value: Any, node: yaml.Node | None, types: set[Any]) -> Any:
    """`types` are the scalar types and the models that the settings accept at this position."""
    match value, node:
        case list(), yaml.SequenceNode(value=items) if len(items) == len(value):
            return [_restore_node(*pair, types) for pair in zip(value, items, strict=True)]
        case dict(), yaml.MappingNode(value=pairs) if Any not in types:
            nodes = {_construct_value(key): (key.value, item) for key, item in pairs}
            restored = {}
            for key, item in value.items():
                text, child = nodes.get(key, (key, None))
                restored[text] = _restore_node(item, child, _list_field_types(text, types))
            return restored
        case _, yaml.ScalarNode(value=text) if str in types and not types & {int, float, bool, Any}:
            is_unset = value is None and (NoneType in types or not text)
            if not is_unset and repr(_construct_value(node)) == repr(value):
                return text
    return value


def _list_field_types(key: str, types: set[Any]) -> set[Any]:
    models = [each for each in types if isinstance(each, type) and issubclass(each, Settings)]
    if models and key in _OVERRIDE_MODELS:
        return {_OVERRIDE_MODELS[key]}
    fields = [model.model_fields[key] for model in models if key in model.model_fields]
    return {leaf for field in fields for leaf in _iter_leaf_types(field.annotation)} or types


def _iter_leaf_types(annotation: Any) -> Iterator[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        arguments = (annotation.__value__,)
    elif not arguments:
        yield annotation
    elif origin in (Annotated, dict):
        arguments = arguments[:1] if origin is Annotated else arguments[1:]
    for argument in arguments:
        yield from _iter_leaf_types(argument)

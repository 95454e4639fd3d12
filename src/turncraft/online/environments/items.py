"""Reads the item table of a `database` or `dialogue` experiment."""

import json
from pathlib import Path

from turncraft.config.experiments import ItemTableConfig
from turncraft.errors import InputError
from turncraft.online.item_values import MISSING_VALUE, fold_value
from turncraft.tabular.files import WORKBOOK_EXTENSIONS, get_extension
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.reader import read_batches

MAX_ITEMS = 1_000_000


def read_items(config: ItemTableConfig) -> dict[str, list[str]]:
    """Return each slot's column of the table at `config.path`, with one string per item.

    Values that `fold_value` equates take the spelling of their first occurrence. An empty cell
    becomes `MISSING_VALUE`.
    """
    slots = config.slots or _read_ontology_slots(config)
    column_names = {slot: [column] for slot, column in config.columns.items()}
    # Without the other columns, an item whose slots are all empty would be skipped as an empty row.
    spec = ColumnSpec(slots, [[slot] for slot in slots], column_names, include_others=True)
    columns: dict[str, list[str]] = {slot: [] for slot in slots}
    for path in config.list_table_files():
        if not Path(path).is_file():
            raise InputError(f'{path}: no such file. Correct path in experiment "{config.name}".')
        for batch in read_batches(path, path, _build_read_options(config, path), spec):
            for slot, column in columns.items():
                labels, codes = batch.encode_labels(slot)
                column += map(labels.__getitem__, codes.tolist())
            if len(columns[slots[0]]) > MAX_ITEMS:
                raise InputError(f"{config.path} exceeds the limit of {MAX_ITEMS:,} items.")
    if not columns[slots[0]]:
        raise InputError(f"{config.path} has no items. Set path to a table with one row per item.")
    return {slot: _merge_spellings(column) for slot, column in columns.items()}


def get_error_rates(config: ItemTableConfig, key: str, slots: list[str]) -> list[float]:
    """Return the setting `key`, which is `missed` or `misheard`, for each of `slots`."""
    rates: float | dict[str, float] = getattr(config, key)
    if not isinstance(rates, dict):
        return [rates] * len(slots)
    if unknown := rates.keys() - slots:
        raise InputError(
            f'Experiment "{config.name}": {key} names "{min(unknown)}", but the slots are: '
            f"{', '.join(slots)}."
        )
    return [rates.get(slot, 0.0) for slot in slots]


def _build_read_options(config: ItemTableConfig, path: str) -> ReadOptions:
    is_workbook = get_extension(path) in WORKBOOK_EXTENSIONS
    return ReadOptions(
        sheet=config.table if is_workbook else None,
        table=None if is_workbook else config.table,
        encoding=config.encoding,
        separator=config.separator,
        records=config.records,
        quoting=config.quoting,
    )


def _merge_spellings(column: list[str]) -> list[str]:
    first_spellings = {MISSING_VALUE: MISSING_VALUE}
    spellings = {
        label: first_spellings.setdefault(fold_value(label), label)
        for label in dict.fromkeys(column)
    }
    return [spellings[label] for label in column]


def _read_ontology_slots(config: ItemTableConfig) -> list[str]:
    path = Path(str(config.ontology)).expanduser()
    try:
        slots = json.loads(path.read_bytes())["system_requestable"]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except ValueError, KeyError, TypeError:
        slots = None
    if not (isinstance(slots, list) and 0 < len(slots) <= config.max_slot_count):
        raise InputError(
            f"{path} must be a JSON ontology whose system_requestable lists from 1 to "
            f"{config.max_slot_count} slots. Correct it, or set slots instead of ontology."
        )
    return list(dict.fromkeys(map(str, slots)))

"""The provenance of a results directory: the resolved config, the seed and the versions."""

import platform
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from packaging.requirements import Requirement

from turncraft.tabular.storage import FORMAT_VERSION


def build_provenance(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of `provenance.json` for the resolved `config`."""
    requirements = map(Requirement, metadata.requires("turncraft") or [])
    names = ["turncraft", *(each.name for each in requirements if not each.marker)]
    return {
        "format_version": FORMAT_VERSION,
        "seed": config["seed"],
        "config": config,
        "versions": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in names},
        },
    }

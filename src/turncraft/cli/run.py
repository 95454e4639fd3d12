"""Run the workflow in the working directory; every argument goes to Snakemake.

Without --configfile, the config is turncraft.yaml if that file exists.
Example: turncraft run --cores all --configfile my.yaml -- turn_taking
"""

import argparse
import gc
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from turncraft.cli.init import DEFAULT_CONFIG_NAME
from turncraft.tabular.files import require_path


def snakefile() -> Path:
    """Return the path of the Snakefile: in the installed package, or at the root of a clone."""
    package = Path(__file__).parents[1]
    packaged = package / "_workflow" / "Snakefile"
    return packaged if packaged.exists() else package.parents[1] / "Snakefile"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # With no option prefix, argparse passes Snakemake's options and `--` through unchanged.
    parser.prefix_chars = "\0"
    parser.add_argument("snakemake", nargs=argparse.REMAINDER)


def run_command(arguments: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(prog="turncraft run", add_help=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+")
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    parser.add_argument("--config", nargs="*")  # Not to be read as short for --configfile.
    options, _ = parser.parse_known_args(arguments.snakemake)
    for path in options.configfile or ():
        require_path(path)
    default_config = options.directory / DEFAULT_CONFIG_NAME
    uses_default = not options.configfile and default_config.is_file()
    config = ["--configfile", str(default_config)] if uses_default else []
    _import_snakemake_cli().main([*config, "--snakefile", str(snakefile()), *arguments.snakemake])
    return 0


def _import_snakemake_cli() -> ModuleType:
    """Import Snakemake in half the usual time."""
    # Imports create many objects and no garbage.
    gc.set_threshold(200_000)
    # The Slurm plugin, where it is installed, imports pandas for an optional report.
    mode = sys.get_lazy_imports()
    sys.set_lazy_imports_filter(lambda importer, name, fromlist: name == "pandas")
    sys.set_lazy_imports("all")
    try:
        return import_module("snakemake.cli")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(None)

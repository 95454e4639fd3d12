"""Support for the Snakemake workflow: the config, checksums, job logging and provenance."""

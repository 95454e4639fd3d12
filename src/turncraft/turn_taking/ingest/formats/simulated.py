"""The `simulated` format: the simulator writes the corpus as `events` files."""

from turncraft.turn_taking.ingest.formats import InputFormat, events

FORMAT = InputFormat(events.parse_events, required_key=None, optional_keys=("simulation",))

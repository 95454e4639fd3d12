"""The state of one session, event by event. It loads no array library, for the live tutor."""

"""The replay: clocks, settings, what was known when, and the step. No I/O."""

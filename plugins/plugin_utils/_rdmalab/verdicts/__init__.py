"""Expectations, comparison with a baseline, and the run's status. No I/O."""

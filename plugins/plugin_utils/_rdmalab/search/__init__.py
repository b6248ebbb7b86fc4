"""Finds the highest rate that keeps a latency under a limit. No I/O."""

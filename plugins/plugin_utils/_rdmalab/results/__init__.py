"""From measurements to results and verdicts. No I/O."""

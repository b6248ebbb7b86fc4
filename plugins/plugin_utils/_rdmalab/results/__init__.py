"""From measurements to numbers. No I/O."""

"""Reading and checking benchmark files."""

"""The C data path and its binding."""

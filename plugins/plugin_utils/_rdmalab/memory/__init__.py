"""The buffers that traffic moves."""

"""From readings to faults. Nothing here does I/O or makes words."""

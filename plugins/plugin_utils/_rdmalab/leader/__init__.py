"""The daemon on the control node."""

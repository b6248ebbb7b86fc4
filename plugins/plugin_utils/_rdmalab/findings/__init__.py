"""Faults into words, actions and commands. This is the last step, and nothing reads the words again."""

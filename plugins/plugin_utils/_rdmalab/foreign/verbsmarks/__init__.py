"""VerbsMarks configuration files, translated into the keys of a benchmark file."""

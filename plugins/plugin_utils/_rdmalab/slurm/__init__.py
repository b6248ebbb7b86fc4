"""Slurm's nodes and topology files, and which nodes to drain."""

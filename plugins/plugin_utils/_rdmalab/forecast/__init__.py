"""What a run will take in time, memory and disk, and what is left of that while it runs."""

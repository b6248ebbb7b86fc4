"""Which pairs a scan tests next, and what is to blame. No I/O."""

"""Reads a perftest or nccl-tests command line as the benchmark that does the same. Nothing in it is run."""

"""A first run on hardware, beside perftest, and the record of it that can be published."""

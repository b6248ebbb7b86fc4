"""The values that cross packages."""

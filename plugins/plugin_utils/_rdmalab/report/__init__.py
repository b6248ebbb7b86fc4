"""Results as a table, a page and files for other tools."""

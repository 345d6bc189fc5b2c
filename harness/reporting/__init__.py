"""Statistics, the summary, the page and exports: pure functions of the record."""

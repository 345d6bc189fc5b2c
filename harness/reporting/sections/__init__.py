"""Parts of the summary and the page that only some kinds of study have."""

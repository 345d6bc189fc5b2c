"""Making attempts: one call, a chain, a dialogue, a whole sweep."""

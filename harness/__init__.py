"""Pre-registered model trials with a record that anyone can check offline."""

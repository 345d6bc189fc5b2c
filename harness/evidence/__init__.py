"""Evidence packages: building them from a corpus, and their compact form."""

"""What one tenant has told us: its people, terms, identifiers and vocabulary."""

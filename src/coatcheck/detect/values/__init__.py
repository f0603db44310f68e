"""Values with a shape: accounts, cards, phone numbers, national ids and network addresses."""

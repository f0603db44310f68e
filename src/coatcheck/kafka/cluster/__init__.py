"""Setting up our topics and access rules, and telling what is wrong with them."""

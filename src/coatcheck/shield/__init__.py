"""One tenant's policy, keys and handles, and masking and restoring with them. No I/O."""

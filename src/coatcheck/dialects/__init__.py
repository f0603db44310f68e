"""Where each provider's API keeps its text, in requests, replies and streams. No I/O."""

"""Each tenant's key, policy and people, and how they are changed."""

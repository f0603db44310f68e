"""What a tenant's administrator has decided, and how a change alters it."""

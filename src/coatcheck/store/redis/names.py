"""The names of the keys that several modules use. A tenant's own keys start with its prefix."""

ALL_TENANTS = "coatcheck:tenants"
REBUILDING = "coatcheck:rebuilding"
PENDING = "coatcheck:pending"


def prefix(tenant: str) -> str:
    return f"coatcheck:{tenant}:"


def key(tenant: str, part: str) -> str:
    return prefix(tenant) + part

"""The names of our keys in Redis."""


def key(tenant: str, part: str) -> str:
    return f"coatcheck:{tenant}:{part}"

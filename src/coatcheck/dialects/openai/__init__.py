"""OpenAI's APIs, which most other providers copy."""

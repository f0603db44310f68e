"""What services use to send requests: `Client`, and HTTP clients for the OpenAI and Anthropic SDKs."""

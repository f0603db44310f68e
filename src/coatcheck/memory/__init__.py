"""The memory index: documents, their vectors, search and rebuilds."""

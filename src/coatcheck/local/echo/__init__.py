"""The echo provider: a stand-in for a model that answers with the text it was sent."""

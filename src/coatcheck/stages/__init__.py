"""The steps that the agents are made of."""

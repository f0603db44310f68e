"""A worker process: the agents that it is asked to run, and its work in the background."""

"""Going through a body by the shapes that its dialect declares."""

"""What operators ask of a deployment, by command or on the page."""

"""What several commands use. The modules outside this folder are named after their commands."""

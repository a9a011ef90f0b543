"""Features in, scores out. A higher score always means member."""

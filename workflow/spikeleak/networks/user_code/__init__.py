"""The user's own networks: how to call them, what they show, and whether they can be audited."""

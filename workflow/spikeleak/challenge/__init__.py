"""The MICO challenge: its format, its models, and a submission."""

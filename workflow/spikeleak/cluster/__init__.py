"""Slurm: what a job asks for, and how it survives time limits and lost nodes."""

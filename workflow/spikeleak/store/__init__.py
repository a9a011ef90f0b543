"""The results folder: what each stored file records about itself, and which files are ours."""

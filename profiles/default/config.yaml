# Snakemake reads this file unasked, and its keys replace those of any --profile.
logger: spikeleak  # progress and the result, in place of every job's details, which -p shows

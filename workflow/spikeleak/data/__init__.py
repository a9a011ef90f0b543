"""From files to records: sources, event formats, frames, membership and augmentation."""

"""`spikeleak.audit` and `spikeleak.splits`: audits of arrays, with no config and no torch."""

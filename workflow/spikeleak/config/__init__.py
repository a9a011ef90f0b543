"""From a config file to cells: settings, catalogues, identities and paths."""

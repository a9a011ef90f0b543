"""Preparing a data set, and remembering which version of it the results follow."""

from pathlib import Path

from spikeleak.config.paths import Layout
from spikeleak.data.prepare import prepare
from spikeleak.data.records import DataMetadata
from spikeleak.data.sources import Source
from spikeleak.store.known_data import DataVersion, KnownData, prepared_hash


def prepare_source(source: Source, data: Path, layout: Layout, threads: int) -> None:
    version = DataVersion(source, layout, data)
    prepare(source, data, layout.data(version.name), threads)
    made = DataMetadata.read(layout.data_facts(version.name))
    assert made.files
    known = KnownData(
        source=source,
        description=source.facts,
        files=made.files,
        fingerprints=version.names_for(made.fingerprint),
        prepared=prepared_hash(layout, version.name),
    )
    known.write(layout.known_data(version.name))

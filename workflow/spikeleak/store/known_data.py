"""What a results folder knows of the data that it was made from, whether or not that data is still there."""

import os
import tempfile
from functools import cached_property
from pathlib import Path

from spikeleak.config.cell import data_id
from spikeleak.config.paths import Layout
from spikeleak.data import files, sources
from spikeleak.data.datasets import Dataset
from spikeleak.data.kinds import Kind
from spikeleak.data.sources import Source
from spikeleak.errors import InputError
from spikeleak.names import digest
from spikeleak.storage import Metadata, read_metadata, write_text

_READ_BEFORE = Path(".snakemake/spikeleak/records")  # a cache: without it, the files are read again


class KnownData(Metadata):
    source: Source
    description: Dataset  # as planning saw it
    files: str  # the hash of the files that were read
    fingerprints: list[str]  # every name that this version of the records has had
    prepared: str | None = None  # the hash of the prepared files


def _from_format_1(path: Path) -> KnownData:
    """Format 1 named the records after their files, and kept no description."""
    facts = read_metadata(path)
    source, kind, shape = Source(**facts["source"]), Kind(facts["kind"]), tuple(facts["shape"])
    description = Dataset(kind, "", shape[-3:], facts["records"], frames=shape[0] if kind is Kind.frames else None)
    if source.own is None:
        description = source.facts
    elif not source.own.path.lower().endswith(".npz"):
        loader = "data.folders:own_images" if kind is Kind.images else "data.folders:own_events"
        description = Dataset(kind, loader, shape if source.own.size else None, official=True)
    files_hash = facts.get("files") or facts["fingerprint"]
    return KnownData(source=source, description=description, files=files_hash, fingerprints=[facts["fingerprint"]])


def prepared_hash(layout: Layout, name: str) -> str:
    return files.content_hash(layout.data(name), [layout.records(name), layout.values(name)])


def read_known(layout: Layout, name: str) -> KnownData | None:
    if layout.known_data(name).exists():
        return KnownData.read(layout.known_data(name))
    return _from_format_1(layout.data_facts(name)) if layout.data_facts(name).exists() else None


def _same_data(source: Source, known: KnownData, data: Path) -> bool:
    mine, theirs = source.own, known.source.own
    if not mine or not theirs or known.source.name != source.name:
        return False
    paths = {"path": mine.path} | ({"subjects": mine.subjects} if mine.subjects_file and theirs.subjects_file else {})
    if theirs.model_copy(update=paths) != mine:
        return False
    if mine.location.resolve() == theirs.location.resolve():
        return True
    return files.present(source, data) and known.files in (
        files.fingerprint(source, data),
        files.format_1_fingerprint(source, data),
    )


def recognise(source: Source, layout: Layout, data: Path) -> Source:
    """The source under the name that its results already have, however its path is spelt and wherever it was moved."""
    if source.own is None:
        return source
    known = read_known(layout, data_id(source))
    if known is None:
        names = {path.stem for path in layout.known_data("*").parent.glob("*.json")}
        names |= {path.name for path in layout.data("*").parent.glob("*")}
        stored = filter(None, (read_known(layout, name) for name in sorted(names)))
        known = next((each for each in stored if _same_data(source, each, data)), None)
        if known and known.source.own:
            source = source.model_copy(update={"named_after": known.source.named_after or known.source.own})
    if known and not files.present(source, data):
        sources.describe_absent(source, known.description)  # defaults follow the data, and names follow the defaults
    return source


class DataVersion:
    """Which fingerprints stand for the records that a source's files hold now."""

    def __init__(self, source: Source, layout: Layout, data: Path) -> None:
        self.source, self.layout, self.data, self.name = source, layout, data, data_id(source)
        self.known = read_known(layout, self.name)
        self.unreadable: InputError | None = None  # why the files could not be compared with the results

    @cached_property
    def files(self) -> str | None:
        """None where the files are not on this machine, so that there is nothing to compare with."""
        subjects = self.source.own and self.source.own.subjects_file
        present = files.present(self.source, self.data) and (not subjects or subjects.exists())
        return files.fingerprint(self.source, self.data) if present else None

    def _read(self) -> str:
        from spikeleak.data.prepare import read_fingerprint  # slow to import, and needed only when files changed

        memory = _READ_BEFORE / digest(self.name, self.files)
        if not memory.exists():
            try:
                with tempfile.TemporaryDirectory(prefix=f".partial-{os.getpid()}-", dir=self.layout.root) as scratch:
                    write_text(memory, read_fingerprint(self.source, self.data, Path(scratch, "unpacked")))
            except InputError as error:
                self.unreadable = error
                return "unreadable"
        return memory.read_text()

    def stored_fingerprints(self) -> list[str]:
        """Of the records that were last prepared. For format 1, the one that follows their content is worked out."""
        if self.known is None:
            return []
        if self.layout.known_data(self.name).exists() or not all(map(Path.exists, self.layout.prepared(self.name))):
            return self.known.fingerprints
        from spikeleak.data.prepare import stored_fingerprint
        from spikeleak.data.records import Records

        return [*self.known.fingerprints, stored_fingerprint(Records(self.layout.data(self.name)))]

    def names_for(self, content: str) -> list[str]:
        """Every fingerprint of the records in the files, given the one that follows their content."""
        earlier = self.stored_fingerprints()
        names = [content, *earlier] if content in earlier else [content]
        if self.files and self.files == files.format_1_fingerprint(self.source, self.data):
            names.append(self.files)
        return list(dict.fromkeys(names))

    @cached_property
    def _fingerprints(self) -> list[str]:
        if self.known and self.files in (None, self.known.files):
            return self.known.fingerprints
        return self.names_for(self._read())

    def accepts(self, fingerprint: str) -> bool:
        return (self.known is None and self.files is None) or fingerprint in self._fingerprints

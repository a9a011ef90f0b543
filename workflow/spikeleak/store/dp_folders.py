"""The folder of a DP model is safe to hand over: whatever follows from the records without noise lies in private/."""

from contextlib import suppress

from spikeleak.config.paths import Layout
from spikeleak.storage import Damaged, read_metadata, write_metadata
from spikeleak.store.metadata import WITHHELD

# Checksums of the user's code count too, because they cover the files that it opens.
_WITHOUT_ORIGIN: dict[str, object] = {"fingerprint": WITHHELD, "code": None, "models": {}}


def set_apart(layout: Layout, model: str) -> None:
    """From now on, `layout` puts this model's by-products in its private folder. Any that it has move there."""
    public, private = layout.model(model), layout.private(model)
    private.mkdir(parents=True, exist_ok=True)
    named = (path(model).name for path in (layout.membership, layout.history, layout.checkpoint))
    for path in (*map(public.joinpath, named), *public.glob("epochs/*.safetensors")):
        if path.exists():
            (target := private / path.relative_to(public)).parent.mkdir(exist_ok=True)
            path.replace(target)
    with suppress(OSError):
        (public / "epochs").rmdir()


def write_model_facts(layout: Layout, model: str, facts: dict[str, object]) -> None:
    if layout.private(model).is_dir():
        write_metadata(layout.private(model) / layout.model_facts(model).name, facts)
        facts = facts | _WITHOUT_ORIGIN
    write_metadata(layout.model_facts(model), facts)


def move_stored(layout: Layout) -> None:
    """Do the same for the DP models that spikeleak 0.3 and earlier stored, whichever config they belong to."""
    for path in layout.root.glob("models/*/artifact.json"):
        text = path.read_text(errors="replace")
        if '"dp_epsilon": ' in text and '"dp_epsilon": null' not in text and f'"{WITHHELD}"' not in text:
            with suppress(Damaged):
                facts = read_metadata(path)
                set_apart(layout, path.parent.name)
                write_model_facts(layout, path.parent.name, facts)

"""Names for artifacts: a readable slug, and a hash of exactly what affects them."""

from typing import Any

from spikeleak.names import digest, slug

# Raise a stage's number whenever a change alters its results. Later stages follow, as they hash the earlier ones.
VERSIONS = {"data": 1, "models": 1, "features": 1, "scores": 1}


def identity(stage: str, words: list[str], *content: Any) -> str:
    return f"{slug(*words)}-{digest(stage, VERSIONS[stage], *content)}"

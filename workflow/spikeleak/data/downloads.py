"""Downloading one archive: with progress, from where it stopped, and from the next host if one fails."""

import logging
import time
from pathlib import Path
from urllib.parse import urlsplit

import requests
import urllib3
from filelock import FileLock

from spikeleak.data.datasets import Archive
from spikeleak.errors import InputError
from spikeleak.names import md5

log = logging.getLogger(__name__)
_STALLED_SECONDS = 60
_PROGRESS_SECONDS = 15
_PAUSES = (2, 10)  # seconds before each new try; a try that gets further starts the count again


class _Refused(Exception):
    """Asking this host again would not help."""


class _Interrupted(Exception):
    """Asking this host again may help."""


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _require_file(response: requests.Response) -> None:
    status = f"HTTP {response.status_code}"
    if response.status_code == 202:
        raise _Refused(f"answered {status} without the file, as hosts do that serve only browsers")
    if response.status_code in (401, 403):
        raise _Refused(f"refused access with {status}, so it or a proxy may block programs or this network")
    if response.status_code == 429 or response.status_code >= 500:
        raise _Interrupted(f"is busy or down, with {status}")
    if response.status_code not in (200, 206):
        raise _Refused(f"answered {status} {response.reason}")
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise _Refused(f"sent a web page in place of the file, with {status}")


def _save(response: requests.Response, partial: Path, name: str) -> None:
    with partial.open("ab" if response.status_code == 206 else "wb") as file:  # 200 is the whole file again
        length = response.headers.get("Content-Length", "")
        total = f" of {(file.tell() + int(length)) / 1e6:,.1f}" if length.isdigit() else ""
        log.info("%s: %s%s MB, from %s", name, f"{file.tell() / 1e6:,.1f}", total, urlsplit(response.url).hostname)
        since, before = time.monotonic(), file.tell()
        # Some hosts label a .gz file as compressed in transit, and the checksum is that of the packed file.
        for chunk in response.raw.stream(2**16, decode_content=False):
            file.write(chunk)
            if (seconds := time.monotonic() - since) > _PROGRESS_SECONDS:
                speed = (file.tell() - before) / seconds / 1e6
                log.info("%s: %s%s MB, at %.2f MB/s", name, f"{file.tell() / 1e6:,.1f}", total, speed)
                since, before = time.monotonic(), file.tell()


def _request(url: str, partial: Path, name: str) -> None:
    """Ask once for what `partial` lacks."""
    start = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_STALLED_SECONDS) as response:
            if not (start and response.status_code == 416):  # which says that nothing is left to send
                _require_file(response)
                _save(response, partial, name)
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise _Interrupted(f"sent nothing for {_STALLED_SECONDS} s") from None
    except urllib3.exceptions.HTTPError:
        raise _Interrupted("broke off") from None
    except requests.RequestException as error:
        raise _Interrupted(f"cannot be reached ({type(error).__name__})") from None


def _complete(url: str, partial: Path, name: str) -> None:
    furthest, pauses = _size(partial), iter(_PAUSES)
    while True:
        try:
            return _request(url, partial, name)
        except _Interrupted as error:
            if _size(partial) > furthest:
                furthest, pauses = _size(partial), iter(_PAUSES)
            if (pause := next(pauses, None)) is None:
                raise
            log.info("%s: %s %s; trying again", name, url, error)
            time.sleep(pause)


def _from_host(url: str, partial: Path, archive: Archive) -> None:
    inherited = _size(partial)
    _complete(url, partial, archive.name)
    if md5(partial) == archive.md5:
        return
    size = _size(partial)
    partial.unlink()
    if not inherited:
        raise _Refused(f"sent {size:,} bytes with the wrong checksum")
    _from_host(url, partial, archive)  # the fault may lie in what another host or run left


def download(archive: Archive, root: Path, page: str | None = None) -> None:
    """The file gets its name only once its checksum is right. `page` is where a person can get it."""
    path = root / archive.name
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, failures = path.with_name(f".{path.name}.part"), []
    with FileLock(path.with_name(f".{path.name}.lock")):  # two runs may share one data folder
        if path.exists():
            return
        for url in filter(None, (archive.url, *archive.mirrors)):
            try:
                _from_host(url, partial, archive)
            except (_Refused, _Interrupted) as error:
                failures.append(f"{url} {error}.")
                log.info("%s: %s", archive.name, failures[-1])
            else:
                if not path.exists():  # a person may have saved it meanwhile
                    partial.replace(path)
                return
    kept = f" to go on from {_size(partial) / 1e6:,.1f} MB" if _size(partial) else ""
    raise InputError(
        f"{path}: cannot be downloaded. {' '.join(failures)} Run again{kept}, or get the file in a browser"
        f"{f' from {page}' if page else ''} and save it under that name."
    )

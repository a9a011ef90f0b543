"""The source files behind a hook, found without importing it, since it may import torch."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from spikeleak.errors import InputError
from spikeleak.names import digest, md5
from spikeleak.store.checksums import first_spellings

_INSTALLED = {"site-packages", "dist-packages"}
# As they were before any of the user's code ran, so that planning and jobs find the same files.
_SEARCHED = list(sys.path)
_EDITABLE_FINDERS = [finder for finder in sys.meta_path if finder is not PathFinder]


def _source(module: str, added: Iterable[Path] = ()) -> Path | None:
    top, *inner = module.split(".")
    spec = PathFinder.find_spec(top, [str(Path.cwd()), *_SEARCHED, *map(str, added)])
    spec = spec or next(filter(None, (finder.find_spec(top, None) for finder in _EDITABLE_FINDERS)), None)
    if spec is None:
        return None
    if not inner:
        return Path(spec.origin) if spec.has_location and spec.origin else None
    candidates = (Path(folder, *inner) for folder in spec.submodule_search_locations or ())
    files = (file for path in candidates for file in (path / "__init__.py", path.with_suffix(".py")))
    return next((file for file in files if file.is_file()), None)


def hook_file(key: str, hook: str) -> Path:
    """The source file of `package.module:function`."""
    module = hook.partition(":")[0]
    if found := _source(module):
        return found
    expected = module.replace(".", "/")
    raise InputError(f"{key}: cannot import {module}. Put {expected}.py in the working folder, or install it.")


def hook_checksum(key: str, hook: str) -> str:
    """Of the hook's own file, for the names of folders."""
    return first_spellings.checksum(hook.partition(":")[0], hook_file(key, hook))


@lru_cache(maxsize=1024)
def _nodes(path: Path, _checksum: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # importing it will say why
        return []


def _imports(path: Path, module: str, nodes: list[ast.AST]) -> list[str]:
    """Every name that might be a module which the file imports, wherever in the file."""
    package, names = module if path.name == "__init__.py" else module.rpartition(".")[0], []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


def _added_folders(path: Path, nodes: list[ast.AST]) -> list[Path]:
    """Where a call such as `sys.path.append("lib")` may point: from the working folder, the file's, or its parent."""
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("sys.path.")]
    texts = [each.value for call in calls for each in ast.walk(call) if isinstance(each, ast.Constant)]
    names = ["", *(text for text in texts if isinstance(text, str))] if calls else []
    return [base / name for base in (Path.cwd(), path.parent, path.parent.parent) for name in names]


def _with_parents(module: str) -> Iterator[str]:
    while module:
        yield module
        module = module.rpartition(".")[0]


def _reached(module: str) -> dict[str, Path]:
    """The module and all that it imports, leaving out installed libraries other than its own."""
    own_package, found, seen = module.partition(".")[0], {}, set()
    waiting, added = list(_with_parents(module)), list[Path]()
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or top in ("spikeleak", "__main__") or (top in sys.stdlib_module_names and top != own_package):
            continue
        seen.add(name)
        path = _source(name, added)
        if path and (top == own_package or not _INSTALLED & set(path.parts)):
            found[name], nodes = path, _nodes(path, md5(path))
            added += _added_folders(path, nodes)
            waiting += [each for imported in _imports(path, name, nodes) for each in _with_parents(imported)]
    return found


def code_checksums(hooks: Iterable[str]) -> dict[str, str]:
    """For each hook, a hash of the user's code that it can reach through import statements."""
    reached = {hook: _reached(hook.partition(":")[0]).items() for hook in hooks}
    return {hook: digest({n: first_spellings.checksum(n, path) for n, path in each}) for hook, each in reached.items()}


def source_files(hooks: Iterable[str]) -> set[Path]:
    return {path for hook in hooks for path in _reached(hook.partition(":")[0]).values()}


def _reads_nothing(node: ast.AST) -> bool:
    """A call that writes a file, or the part of a script that importing it skips."""
    if isinstance(node, ast.Call):
        return bool(re.search(r"save|dump|write|\.to_|Handler|open\(.*'[wax]b?'", ast.unparse(node), re.IGNORECASE))
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)


def paths_in(source: Path) -> list[Path]:
    """The files that a text in the code names, from the working folder or from the code's own."""
    nodes = _nodes(source, md5(source))
    texts = {node: node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    found = {text: [base / text for base in (Path(), source.parent)] for text in texts.values() if "." in text}
    found = {text: files for text, paths in found.items() if (files := list(filter(os.path.isfile, paths)))}
    for node in filter(_reads_nothing, nodes if found else ()):
        for inner in ast.walk(node):
            found.pop(texts.get(inner, ""), None)  # type: ignore[call-overload]
    return [path for paths in found.values() for path in paths]

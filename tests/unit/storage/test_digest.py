import ast
import os

import pytest

from gxeflow.storage import digest

SOURCES = {
    "__init__.py": "if TYPE_CHECKING:\n    from toy import hinted",
    "job.py": "import os, toy.plain\nfrom . import near\ndef f():\n    from toy.part.inner import "
    "x",
    "part/__init__.py": "from toy.shared import y",
    **dict.fromkeys(
        ["plain.py", "near.py", "part/inner.py", "shared.py", "hinted.py", "other.py"], ""
    ),
}


@pytest.mark.parametrize("edited", SOURCES)
def test_a_digest_follows_every_kind_of_import_and_nothing_else(tmp_path, monkeypatch, edited):
    package = tmp_path / "toy"
    (package / "part").mkdir(parents=True)
    monkeypatch.setattr(digest, "PACKAGE_DIRECTORY", package)

    def hash_sources(sources):
        for name, text in sources.items():
            (package / name).write_text(text)
        try:
            return digest.hash_code("toy.job")
        finally:
            for cached in digest.hash_code, digest._find_source, digest._list_imports:
                cached.cache_clear()

    digest._find_source.cache_clear()
    changed = hash_sources(SOURCES) != hash_sources(SOURCES | {edited: SOURCES[edited] + "\nz = 1"})
    assert changed == (edited not in ("hinted.py", "other.py"))


def test_a_change_that_keeps_the_size_and_mtime_changes_a_cached_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "TIMESTAMP_RESOLUTION_NS", -1)
    path, cache = tmp_path / "calls.vcf", digest.DigestCache(tmp_path / "digests.json")
    with path.open("wb") as file:
        file.truncate(101_000_000)
    before, stat = cache.get_digest(path), path.stat()
    with path.open("r+b") as file:
        file.seek(50_000_000)
        file.write(b"1")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = cache.get_digest(path)
    assert after != before
    monkeypatch.setattr(digest, "hash_file", None)  # an unchanged file is not read again
    assert cache.get_digest(path) == after


def test_the_search_for_imports_finds_all_that_pythons_parser_does():
    for path in digest.PACKAGE_DIRECTORY.rglob("*.py"):
        nodes, expected = list(ast.walk(ast.parse(path.read_bytes()))), set()
        guards = [n for n in nodes if isinstance(n, ast.If) and isinstance(n.test, ast.Name)]
        ignored = {n for guard in guards if guard.test.id == "TYPE_CHECKING" for n in guard.body}
        for node in set(nodes) - ignored:
            if isinstance(node, ast.Import):
                expected |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                expected |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        assert expected <= set(digest._list_imports(path)), path

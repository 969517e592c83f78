import base64
import gzip

import numpy as np

from gxeflow.report import attachments


def test_files_are_embedded_in_turn_while_the_page_has_room(tmp_path):
    sizes = {"first": 2_000_000, "too large": 2_400_000, "no room": 2_000_000, "small": 1000}
    for name, size in sizes.items():
        (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(size))
    listed = attachments.list_attachments(tmp_path, [*sizes, "absent"])
    assert {name: file.byte_count for name, file in listed.items()} == sizes
    embedded = attachments.embed_attachments(tmp_path, listed, 10_000_000)
    contents = {name: file.content for name, file in embedded.items() if file.content}
    assert list(contents) == ["first", "small"]
    for name, content in contents.items():
        assert gzip.decompress(base64.b64decode(content)) == (tmp_path / name).read_bytes()

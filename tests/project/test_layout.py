"""The dependencies between the folders."""

import re

import pytest

import support

MAY_INCLUDE = {"agent": {"agent", "format"}, "viewer": {"viewer", "format"}, "format": {"format"}}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_folders_include_only_themselves_and_format(folder):
    forbidden = {*MAY_INCLUDE, "tests", ".."} - MAY_INCLUDE[folder]
    includes = [
        (str(file.relative_to(support.ROOT)), header)
        for file in (support.ROOT / folder).rglob("*.[ch]")
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.M)
    ]
    assert includes
    assert [pair for pair in includes if pair[1].split("/")[0] in forbidden] == []

"""The examples stay short enough to read in one sitting."""

import pytest

from tests.support.program import ROOT

MOST_LINES = {"own_store": 150, "own_protocol": 300, "own_scheduler": 150, "two_ranks": 80}


@pytest.mark.parametrize("example", MOST_LINES)
def test_it_is_one_short_file(example):
    text = (ROOT / f"examples/{example}.cpp").read_text()
    assert len(text.splitlines()) <= MOST_LINES[example]
    assert '#include "' not in text

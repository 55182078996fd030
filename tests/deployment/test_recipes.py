"""The guide's recipes assert their own results. Here they run again, on a column whose name looks like code."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"
AWKWARD = '^net."amount" `€` ${x}\'); --$'


@pytest.mark.manual
def test_a_columns_name_stays_text_in_every_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    namespace = {"__name__": "__main__"}
    exec("\n".join(blocks).replace('"amount"', repr(AWKWARD)), namespace)
    assert AWKWARD in namespace["plain"].feature_names_in_

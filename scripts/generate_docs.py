"""Writes the pages of docs/ that come from tables in the code. It needs tfbridge installed."""

from pathlib import Path

from tfbridge._adapters.differences import DIFFERENCES

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by scripts/generate_docs.py. Edit the table in the code. -->\n\n"

DIFFERENCES_INTRODUCTION = """# Differences between versions

A loss, optimizer or layer that you give as an object keeps its own arithmetic. Where that differs
between TensorFlow versions, a loop gives one `VersionDifferenceWarning`, which starts with the key:

```python
import warnings

import tfbridge

warnings.filterwarnings("ignore", r"\\[rmsprop-epsilon\\]", tfbridge.VersionDifferenceWarning)
```

The versions compared are 1.15.5, 2.4.4, 2.15.1 and 2.22 with Keras 3; tf-keras behaves as 2.15.
One difference is removed instead: 1.15 ignores an optimizer's `clipnorm` and `clipvalue` in a
hand-written loop, and a step applies them on every version.
"""


def differences_page():
    sections = [
        f"\n## {key}\n\n{row.subject}. {row.differs}\n\n"
        f"- **To make it the same:** {row.remedy}\n- **Warns when:** {row.warns}\n"
        for key, row in DIFFERENCES.items()
    ]
    return DIFFERENCES_INTRODUCTION + "".join(sections)


def pages():
    return {DOCS / "differences.md": NOTICE + differences_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")

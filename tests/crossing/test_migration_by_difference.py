"""Generated programs print the same on real 1.15 before and after `migrate --write`.

For a larger sample, set TFBRIDGE_PROGRAMS to the number of programs.
"""

import os
from pathlib import Path

import pytest
from program_grammar import CHECKPOINT_WRITER, generate

from tfbridge._cli import main

COUNT = int(os.environ.get("TFBRIDGE_PROGRAMS", "60"))


def save(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.skipif(not hasattr(os, "fork"), reason="One import of 1.15 has to serve them all.")
def test_generated_programs_print_the_same(on_1_15, tmp_path):
    writer = save(tmp_path / "writer", {"main.py": CHECKPOINT_WRITER})
    before, after, scripts = {}, {}, {}
    for seed in range(COUNT):
        files = generate(seed, str(writer / "weights"))
        folder = save(tmp_path / "after" / str(seed), files)
        assert main(["migrate", "--write", str(folder)]) == 0
        script = (folder / "main.py").read_text()
        # Where the session stays only an import has changed, and a few of those are enough.
        if "LoopSession" in script or seed % 10 == 0:
            before[seed], after[seed] = save(tmp_path / "before" / str(seed), files), folder
            scripts[seed] = script
    listing = tmp_path / "folders.txt"
    listing.write_text("\n".join(map(str, [writer, *before.values(), *after.values()])))
    on_1_15(Path(__file__).parent / "scripts/run_forked.py", listing)

    for seed, script in scripts.items():
        expected = (before[seed] / "printed.txt").read_text()
        assert expected.endswith("Status 0\n"), f"Program {seed} is faulty:\n{script}"
        assert (after[seed] / "printed.txt").read_text() == expected, f"Program {seed}:\n{script}"
    # Keeping every session would pass too.
    loops = [script for script in scripts.values() if "LoopSession" in script]
    assert len(loops) > COUNT / 5
    assert sum("global_variables_initializer" not in script for script in loops) > COUNT / 15

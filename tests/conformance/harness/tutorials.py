"""Following a tutorial: its commands must work, and print the lines that it shows."""

import re
import subprocess

from harness.paths import ROOT, shared

# The page, and its number of commands.
TUTORIALS = {
    "digits": ("docs/guide/start.md", 7),
    "detector": ("examples/detector/README.md", 4),
    "wake-word": ("examples/wake-word/README.md", 6),
    "keywords": ("examples/keywords/README.md", 6),
    "text": ("examples/text/README.md", 6),
}


def steps_of(name):
    """Each command, with the lines below it."""
    page, count = TUTORIALS[name]
    text = (ROOT / page).read_text().replace("\\\n", "")
    steps = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL)).split("$ ")[1:]
    assert len(steps) == count
    return [(command, shown) for command, *shown in map(str.splitlines, steps)]


def follow(name, folder, environment):
    own = {name: ROOT / "examples" / name}
    if name == "wake-word":
        own = {"model": shared("public/okay_nabu.tflite")}
    folder.mkdir(exist_ok=True)
    for command, shown in steps_of(name):
        process = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=environment | own | {"CMAKE_GENERATOR": "Ninja"},
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
        printed = process.stdout + process.stderr
        assert process.returncode == 0, printed
        assert set(shown) - {"..."} <= set(printed.splitlines()), printed

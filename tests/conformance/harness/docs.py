"""Putting measured tables into the pages under docs/."""


def markdown_table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def replace_section(page, name, text):
    """Replaces what lies between `<!-- begin NAME -->` and `<!-- end NAME -->`."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, rest = page.read_text().split(begin)
    _, after = rest.split(end)
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")


def read_section(page, name):
    return page.read_text().split(f"<!-- begin {name} -->\n")[1].split(f"\n<!-- end {name} -->")[0]


def read_table(text):
    """The rows of the first table in `text`, each by its headings."""
    table = next(part for part in text.split("\n\n") if part.startswith("|"))
    headings, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]

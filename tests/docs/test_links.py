import re

from support.projects import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_each_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *PAGES)
        for target, anchor in links(page)
        if not target.is_file() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_each_path_that_a_page_names_exists():
    pattern = r"`((?:gpubuild/|plugins/|benchmarks/|tests/plugins|tests/\w*programs)[\w./]*)`"
    named = {path for page in PAGES for path in re.findall(pattern, prose(page))}
    assert "gpubuild/api/kernel/" in named
    assert not [path for path in named if not (ROOT / path).exists()]


def test_the_readme_lists_each_page():
    assert set(PAGES) <= {target for target, _ in links(README)}

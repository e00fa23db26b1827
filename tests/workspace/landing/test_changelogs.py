import pytest

from board_mcp.workspace.landing.merging.changelogs import SectionReleased, is_changelog, merge_changelog

OLD = "## 1.0\n\n- First.\n"


def merged(base, target, card):
    text = merge_changelog(base.encode(), target.encode(), card.encode())
    return text and text.decode()


@pytest.mark.parametrize(
    ("pattern", "base", "target", "card", "expected"),
    [
        ("# Log\n\n## Unreleased\n\n{}\n" + OLD, "- a\n", "- a\n- t\n", "- a\n- c\n", "- a\n- t\n- c\n"),
        ("## Unreleased\n\n{}\n" + OLD, "- a\n", "- t\n- a\n", "- c\n- a\n", "- t\n- c\n- a\n"),
        (
            "## Unreleased\n{}\n" + OLD,
            "",
            "\n- t\n  same\n",
            "\n- c\n  same\n",
            "\n- t\n  same\n- c\n  same\n",
        ),
        ("## Unreleased\n\n{}\n" + OLD, "- a\n", "- a\n\n- t\n", "- a\n\n- c\n", "- a\n\n- t\n\n- c\n"),
        ("## Unreleased\n{}\n" + OLD, "", "### Added\n- t\n", "### Added\n- c\n", "### Added\n- t\n- c\n"),
        (
            "## Unreleased\n\n### Added\n\n- a\n{}\n" + OLD,
            "",
            "\n### Fixed\n\n- t\n",
            "- c\n",
            "- c\n\n### Fixed\n\n- t\n",
        ),
        (
            "# Log\n\n{}" + OLD,
            "",
            "## Unreleased\n\n- t\n\n",
            "## Unreleased\n\n- c\n\n",
            "## Unreleased\n\n- t\n- c\n\n",
        ),
        (
            "{}" + OLD,
            "",
            "## 1.1\n\n- t\n\n",
            "## Unreleased\n\n- c\n\n",
            "## Unreleased\n\n- c\n\n## 1.1\n\n- t\n\n",
        ),
        (
            "Version 2.0\n-----------\n\nUnreleased\n{}\nVersion 1.0\n-----------\n",
            "",
            "\n-   t\n",
            "\n-   c\n",
            "\n-   t\n-   c\n",
        ),
        ("# Log\r\n{}", "", "- t\r\n", "- c", "- t\r\n- c\r\n"),
        (
            "## Next\n\n- a\n{}\n[1.0]: x\n",
            "",
            "- t\n  ```\n# no heading\n  ```\n",
            "- c\n",
            "- t\n  ```\n# no heading\n  ```\n- c\n",
        ),
        ("## Unreleased\n\n{}", "- a\n", "- a\n- both\n", "- a\n- both\n- c\n", "- a\n- both\n- c\n"),
    ],
)
def test_both_sides_entries_are_kept_whole_and_under_their_heading(pattern, base, target, card, expected):
    assert merged(*map(pattern.format, (base, target, card))) == pattern.format(expected)


@pytest.mark.parametrize(
    ("base", "released"),
    [
        ("## Unreleased\n\n- a\n", "## 1.1\n\n- a\n"),
        ("## Unreleased\n\n- a\n", "## Unreleased\n\n## 1.1\n\n- a\n"),
        (
            "Version 1.1\n-----------\n\nUnreleased\n\n- a\n",
            "Version 1.1\n-----------\n\nReleased 2027-01-01\n\n- a\n",
        ),
    ],
)
def test_a_section_that_one_side_has_released_is_for_the_agent(base, released):
    with pytest.raises(SectionReleased):
        merged(base, released, base + "- c\n")
    with pytest.raises(SectionReleased):
        merged(base, base + "- t\n", released)


def test_an_edited_entry_is_left_to_git():
    assert merged("- a\n", "- a\n- t\n", "- a, reworded\n") is None


def test_source_is_no_changelog():
    assert is_changelog("docs/CHANGES.rst")
    assert not is_changelog("shop/history.py")


def test_cards_that_each_add_an_entry_land_together(project, repo):
    repo.write("CHANGELOG.md", "## Unreleased\n\n" + OLD).commit()
    keys = [project.done({"CHANGELOG.md": f"## Unreleased\n\n- {name}\n\n{OLD}"})[0] for name in "abc"]
    project.land_together(*keys)
    assert (repo.root / "CHANGELOG.md").read_text() == f"## Unreleased\n\n- a\n- b\n- c\n\n{OLD}"
    assert project.runs() == 1


def test_an_entry_does_not_slip_into_a_release_though_its_lines_merge(project, repo):
    entries = "".join(f"- {name}\n" for name in "abcdef")
    repo.write("CHANGELOG.md", f"## Unreleased\n\n{entries}").commit()
    key, _ = project.done({"CHANGELOG.md": f"## Unreleased\n\n{entries}- new\n"})
    repo.write("CHANGELOG.md", f"## 1.1\n\n{entries}").commit()
    assert "has been released" in project.refused("LANDING_CONFLICT", key)["message"]

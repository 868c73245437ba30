"""Assertions and parameters that the browser tests share."""

import pytest
from axe_playwright_python.sync_playwright import Axe

DISPLAYS = pytest.mark.parametrize(("width", "color_scheme"), [(1280, "light"), (390, "dark")])


def assert_accessible(page):
    """Assert that axe finds no violation, and that neither the page nor a table overflows horizontally."""
    overflowing = page.locator("html, section, table, th, td").evaluate_all(
        "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).map(node => node.outerHTML)"
    )
    assert [markup[:100] for markup in overflowing] == []
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()

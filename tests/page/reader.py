"""Using a page as its reader does, and reading its numbers in full."""

import re
from urllib.parse import quote

import pytest

_PROBABILITIES = """() => [...document.querySelectorAll(".state")].filter((each) => each.offsetParent).map(
    (each) => [each.ariaLabel.replace(/, ≈?[0-9.]+%.*/, ""), Number(each.dataset.probability)])"""
_DATA = "(elements) => elements.map((each) => ({ ...each.dataset }))"
_FOLLOW = """(fragment) => new Promise((resolve) => {
    if (location.hash.slice(1) === fragment) return resolve();
    addEventListener("hashchange", () => resolve(), { once: true });
    location.hash = fragment;
})"""


def fragment(given=None, do=None, *others):
    """Return the part of an address that holds some evidence."""
    fields = [
        f"{prefix}{quote(name, safe='')}={quote(str(value), safe='')}"
        for prefix, values in (("", given), ("do:", do))
        for name, value in (values or {}).items()
    ]
    return "&".join([*fields, *others]) or "view:none"


class Reader:
    def __init__(self, window, folder):
        self.window, self._folder, self._count = window, folder, 0
        self.faults = []
        window.set_default_timeout(20_000)
        window.on("pageerror", lambda error: self.faults.append(error.stack))
        window.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        window.on("request", self._check_request)

    def _check_request(self, request):
        if not (request.is_navigation_request() and request.url.startswith("file:")):
            self.faults.append(request.url)

    def open(self, net, at="", **options):
        self._count += 1
        path = self._folder / f"page{self._count}.html"
        net.page(path, **options)
        self.window.goto(path.as_uri() + (f"#{at}" if at else ""))
        return self

    def follow(self, given=None, do=None, *others):
        self.window.evaluate(_FOLLOW, fragment(given, do, *others))

    def state(self, text):
        return self.window.get_by_role("button", name=re.compile(f"^{re.escape(text)},".replace("/", "\\/")))

    def click(self, *texts):
        for text in texts:
            self.state(text).click()

    def press(self, name):
        self.window.get_by_role("button", name=name, exact=True).click()

    def type(self, label, text):
        field = self.window.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")

    def text(self, selector):
        return self.window.locator(selector).inner_text()

    def data(self, selector):
        self.window.wait_for_selector('[aria-busy="true"]', state="detached")
        return self.window.locator(selector).evaluate_all(_DATA)

    def values(self, selector, field="value"):
        """Return a number from each row that names a variable."""
        return {row["name"]: float(row[field]) for row in self.data(f"{selector} [data-name][data-{field}]")}

    @property
    def message(self):
        return self.window.locator("#message").text_content()

    @property
    def findings(self):
        return self.window.locator("#findings li > span").all_text_contents()

    @property
    def probabilities(self):
        """The probability of each state that is shown, under its text `Variable = state`."""
        return dict(self.window.evaluate(_PROBABILITIES))

    @property
    def log_probability(self):
        return float(self.data("#evidence-probability")[0]["log"])

    @property
    def explanation(self):
        """The likeliest states, and the logarithm of their posterior."""
        states = dict(text.split(" = ") for text in self.window.locator(".assignment li").all_text_contents())
        return states, float(self.data("#explanation-probability")[0]["log"])

    def check_against(self, net, given=None, do=None, names=None):
        """Assert that every posterior that is shown, and the probability of the evidence, are those of Python."""
        assert self.message == ""
        means, deviations = self.values("#sheet", "mean"), self.values("#sheet", "deviation")
        expected = {}
        marginals = net.marginals(targets=names, given=given, do=do, continuous=True)
        for name, posterior in marginals.items():
            if name in deviations:
                tolerance = 1e-9 * (posterior.sd + 1e-3 * abs(posterior.mean)) + 1e-300
                assert (means.pop(name), deviations[name]) == pytest.approx(
                    (posterior.mean, posterior.sd), abs=tolerance
                )
            elif name in means:
                assert means.pop(name) == pytest.approx(net.ask(f"E({name})", given=given), abs=1e-9)
            else:
                expected.update({f"{name} = {state}": share for state, share in posterior.to_dict().items()})
        assert means == {}
        assert self.probabilities == pytest.approx(expected, abs=1e-9)
        if isinstance(given, dict):
            assert self.log_probability == pytest.approx(net.log_probability(given, do=do), abs=1e-9, rel=1e-12)

"""Opens the page that `inspect --html` writes in a browser, and uses it as a person does."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.graphs import GraphBuilder

MARKUP = "</script><img src=x onerror=\"document.title='taken'\"><!--$data"
SOURCE, RESULT = "#canvas", "#result svg"

_CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
]  # fmt: skip
# geckodriver turns off updates, telemetry and the like by itself.
_FIREFOX_PREFERENCES = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
_SECONDS = 60


def flat_graph(path, count):
    graph = GraphBuilder()
    names = [graph.input("x", [4])]
    for index in range(count):
        names.append(graph.node(f"n{index}", "AddV2", names[-1], names[index * 7 // 8]))
    return graph.save(path)


def graph_with_markup(path):
    graph = GraphBuilder()
    graph.node("scope/y", "Cos", graph.node(f"scope/{MARKUP}", "Sin", graph.input(MARKUP, [2])))
    return graph.save(path)


def _program(*names):
    """Given a path, Selenium downloads nothing."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def start(browser):
    if browser == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = _program("chromium")
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in _CHROMIUM_FLAGS + ["--no-sandbox"] * is_root:
            options.add_argument(flag)
        driver = webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = _program("firefox-esr", "firefox")
        options.add_argument("-headless")
        options.preferences.update(_FIREFOX_PREFERENCES)
        driver = webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))
    driver.set_window_size(1400, 900)
    return driver


class Page:
    def __init__(self, driver, path, fragment="", width=None):
        """No window is as narrow as a phone, so with a `width` the page is in a frame."""
        self.driver, self.address = driver, path.as_uri()
        driver.get("about:blank")
        if width:
            frame = f'<iframe src="{path.name}#{fragment}" width="{width}" height="640"></iframe>'
            (host := path.with_name("frame.html")).write_text(frame)
            driver.get(host.as_uri())
            driver.switch_to.frame(0)
        else:
            driver.get(f"{self.address}#{fragment}")

    def each(self, selector, expression="x.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((x) => ({expression}))"
        return self.driver.execute_script(script, selector)

    def boxes(self, selector):
        return self.each(selector, "x.getBoundingClientRect().toJSON()")

    def names(self, selector):
        """Of the items of a graph."""
        return self.each(f"{selector} > title")

    def item(self, name, side=SOURCE):
        return self.each(f"{side} .item", "x")[self.names(f"{side} .item").index(name)]

    def in_view(self, selector, side=SOURCE):
        [canvas], selector = self.boxes(side), f"{side} {selector}"
        pairs = zip(self.names(selector), self.boxes(selector), strict=True)
        return [name for name, box in pairs if overlap(box, canvas)]

    @property
    def panel(self):
        return self.each("#panel", "x.innerText")[0]

    @property
    def subject(self):
        """The name of the node that the panel is about."""
        return next(iter(self.each("#panel > p")), None)

    def rows(self, heading):
        """The cells of each row under one of the panel's headings."""
        rows = "x.parentNode.tagName == 'SECTION' ? x.parentNode.querySelectorAll('.row') : []"
        cells = f"[...({rows})].map((row) => [...row.children].map((cell) => cell.textContent))"
        return dict(self.each("#panel h3", f"[x.textContent, {cells}]")).get(heading, [])

    def click(self, element):
        ActionChains(self.driver, duration=0).click(element).perform()

    def click_at(self, x, y):
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y)).click()
        actions.perform()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def find(self, text):
        """Types in the search box, and goes to the first match."""
        self.click(self.each("#search", "(x.value = '', x)")[0])
        self.press(text, webdriver.Keys.ENTER)

    def wait_for(self, condition):
        WebDriverWait(self.driver, _SECONDS, 0.05).until(lambda _: condition())


def overlap(a, b):
    across = a["left"] < b["right"] and b["left"] < a["right"]
    return across and a["top"] < b["bottom"] and b["top"] < a["bottom"]

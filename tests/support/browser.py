"""A page in a real browser, used as a person would: by pointer, keys, fingers and printer."""

import base64
import time
from itertools import count

from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions import interaction
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions

DESKTOP, PHONE = (1400, 900), (390, 800)
_ALL = "[...document.querySelectorAll(arguments[0])]"


def eventually(condition):
    """Scrolling and saving finish in the browser's own time."""
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder, self.errors = driver, folder, []
        self._numbers = count()
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))
        driver.script.add_console_message_handler(self._note)

    def open(self, text, suffix="html", size=DESKTOP):
        self.check_nothing_loaded()
        path = self.folder / f"{next(self._numbers)}.{suffix}"
        path.write_text(text, encoding="utf-8")
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle,
            viewport={"width": size[0], "height": size[1]},
        )
        self.driver.get(path.as_uri())
        return self

    def check_nothing_loaded(self):
        if self.driver.current_url.startswith("file:"):
            loaded = self.run("return performance.getEntriesByType('resource').map((e) => e.name)")
            assert [name for name in loaded if not name.startswith("data:")] == []

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression):
        """`expression` of each `element` that matches."""
        return self.run(f"return {_ALL}.map((element) => {expression})", selector)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.each(selector, "element.textContent")

    def text(self, selector):
        """As it is displayed."""
        return self.find(selector).text

    def boxes(self, selector):
        return self.each(selector, "element.getBoundingClientRect().toJSON()")

    def box(self, selector):
        (box,) = self.boxes(selector)
        return box

    def click(self, selector):
        self.find(selector).click()

    def fill(self, element, text):
        element.clear()
        element.send_keys(text)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def bring_into_view(self, selector):
        self.run("arguments[0].scrollIntoView({ block: 'center' })", self.find(selector))

    def stroke(self, kind, *strokes):
        """Each stroke is a mouse's or a finger's start and end. They all move at once."""
        actions = ActionBuilder(self.driver, mouse=PointerInput(interaction.POINTER_MOUSE, "idle"))
        for number, (start, end) in enumerate(strokes):
            pointer = actions.add_pointer_input(kind, f"{kind} {number}")
            for step in range(7):
                x, y = (round(a + (b - a) * step / 6) for a, b in zip(start, end, strict=True))
                pointer.create_pointer_move(duration=20, x=x, y=y)
                if step == 0:
                    pointer.create_pointer_down(button=0)
            pointer.create_pointer_up(0)
        actions.perform()
        actions.clear_actions()

    def saved(self, button, name):
        """The file that a click on `button` saves."""
        path = self.folder / name
        path.unlink(missing_ok=True)
        self.click(button)
        return eventually(lambda: path.exists() and path.read_bytes())

    def printed(self):
        """A PDF on A4, without the option to print backgrounds, which is off by default."""
        options = PrintOptions()
        options.page_width, options.page_height = 21.0, 29.7
        return base64.b64decode(self.driver.print_page(options))

    def _note(self, message):
        if message.level == "error":
            self.errors.append(message.text)

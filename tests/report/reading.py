"""Reading a report page in a browser, as a person would."""

import re
from itertools import islice, takewhile
from operator import itemgetter

import pypdfium2

PAPER = 688
"""The width of A4 inside the page's margins, in CSS pixels."""


def shown(page):
    """How many trials the comparison says that it has found."""
    said = page.inner_text("#shown")
    return 0 if said.startswith("No ") else int(said.split()[0].replace(",", ""))


def cases(page):
    return page.locator(".trial .case strong").all_inner_texts()


def cut_off(page, selector):
    """The text of each element that is drawn, but not wholly within the width of the screen."""
    return page.locator(selector).evaluate_all(
        """found => found.length ? found.filter(each => {
            const box = each.getBoundingClientRect();
            return box.width && (box.left < 0 || box.right > innerWidth + 1);
        }).map(each => each.textContent) : ["nothing was found"]"""
    )


def level(locator):
    """Whether its elements stand side by side."""
    boxes = [each.bounding_box() for each in locator.all()]
    return len(boxes) > 1 and len({box["y"] for box in boxes}) == 1


def in_view(locator):
    """Whether its top is on the screen, with nothing over it."""
    return locator.evaluate("""element => {
        const { x, y, width } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + 8));
    }""")


def printed(page):
    """Return the text of the page on A4, without spaces, and each letter that lies over another."""
    text, overprinted = "", []
    for sheet in pypdfium2.PdfDocument(page.pdf(format="A4")):
        letters = sheet.get_textpage()
        text += "".join(letters.get_text_range().split())
        boxes = sorted(
            (letters.get_rect(n) for n in range(letters.count_rects())), key=itemgetter(0)
        )
        for n, (left, bottom, right, top) in enumerate(boxes):
            beside = takewhile(
                lambda other, end=right: other[0] < end - 1, islice(boxes, n + 1, None)
            )
            if any(min(top, other[3]) - max(bottom, other[1]) > 1 for other in beside):
                overprinted.append(letters.get_text_bounded(left, bottom, right, top))
    return text, overprinted


def miscounts(page, selector):
    """Follows each count. Gives those that lead to another number, and do not say why."""
    followed = page.locator(f":is({selector}) a[data-view]").evaluate_all(
        """links => links.map(link => {
            link.click();
            const said = document.querySelector("#shown").textContent;
            return [link.textContent, link.dataset.view, said];
        })"""
    )
    assert followed
    wrong = []
    for text, view, said in followed:
        # "4/5" leads to the four, and "0/5" to the five. "4/5 cases" counts no trials.
        if match := re.fullmatch(r"(?:0/)?([\d,]+)(?:/[\d,]+| of [\d,]+| lost .*| pending)?", text):
            is_right = said.split()[0] == match[1] or f" the {match[1]} " in said
            wrong += [(text, view, said)] * (not is_right)
        else:
            wrong += [(text, view, said)] * said.startswith("No ")
    return wrong

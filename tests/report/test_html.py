from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.model.text import Prose, inline, say
from envcheck.report.document import Bar, BarPart, Bullets, Code, Heading, Paragraph, Table, printable
from envcheck.report.html import as_html, steps_as_html

MARKUP = ["<b>", "</div>", "</pre>", "<script>", "&amp;", "`", "`x`", '"', "'", "$a$", "{x}", "\0", "\x1b[1m", "\udc80"]
texts = st.lists(st.sampled_from([*MARKUP, "word", "显卡"]), min_size=1, max_size=6).map("".join)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.open, self.text = [], [], ""
        self.feed(html)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.open += [tag] * (tag != "br")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data * (self.open[-1] != "style")


def everywhere(text):
    value = say("report.list", items=(text,))
    label = say("report.label", severity="error", id=text)
    return [
        Heading(value),
        Paragraph(value, "error", label, rule_id=text),
        Bullets([f"{text}\n{text}"], indent=2),
        Code([text], indent=2),
        Table([[text]], [value]),
        Bar([BarPart(1, "#", 0, text, text, value)], 2),
    ]


@given(texts)
def test_users_text_stays_text(text):
    page = Page(as_html(everywhere(text), "en"))
    assert page.elements == Page(as_html(everywhere("plain"), "en")).elements
    assert page.text.count(printable(text)) >= 11
    assert Page(steps_as_html([text, text], "en", True)).text == printable(text) * 3


def test_only_the_backticks_of_a_template_are_code():
    html = as_html([Paragraph(inline(Prose("run `{command}` on {line}"), command="a<b", line="`GLIBC' `x`"))], "en")
    assert "run <code>a&lt;b</code> on `GLIBC&#x27; `x`" in html


@pytest.mark.parametrize(
    ("code", "prefixes"),
    [
        (Code(["/opt/conda/bin/python -m pip install 'a<2'"]), ["", "%%bash\n"]),
        (Code(["pip install 'a<2'"]), [""]),
        (Code(["pip install a", "export A=1"]), [""]),
        (Code(["%envcheck fix --yes"]), [""]),
        (Code(["LLM()"], language="python"), [""]),
        (Code([]), []),
    ],
)
def test_a_command_is_offered_as_a_cell_only_where_it_would_work_in_one(code, prefixes):
    elements = Page(as_html([code], "zh")).elements
    assert [attributes["data-before"] for tag, attributes in elements if tag == "button"] == prefixes


def test_a_bar_marks_what_does_not_fit():
    parts = [BarPart(30, "#", 0, "weights", "30", ""), BarPart(10, "=", 1, "cache", "10", "")]
    assert "width:75.00%" in as_html([Bar(parts, 40)], "en")
    assert 'class="ec-excess"' not in as_html([Bar(parts, 40)], "en")
    assert 'class="ec-excess" style="left:50.00%"' in as_html([Bar(parts, 20)], "en")

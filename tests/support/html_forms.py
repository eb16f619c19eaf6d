"""A page's form, as a browser would send it back."""

from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self._textarea, self._select = [], None, None

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name = attributes.get("name")
        if tag == "form":
            self.forms.append({})
        elif tag == "input" and name and attributes["type"] in ("checkbox", "radio"):
            ticked = self.forms[-1].setdefault(name, [])
            ticked += [attributes.get("value", "on")] if "checked" in attributes else []
        elif tag == "input" and name and attributes["type"] != "file":
            self.forms[-1][name] = attributes.get("value", "")
        elif tag == "textarea":
            self._textarea, self.forms[-1][name] = name, ""
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select:
            chosen = self.forms[-1].setdefault(self._select, attributes["value"])
            self.forms[-1][self._select] = (
                attributes["value"] if "selected" in attributes else chosen
            )

    def handle_data(self, text):
        if self._textarea:
            self.forms[-1][self._textarea] = text.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._textarea = None
        if tag == "select":
            self._select = None


def form_in(page, *, having):
    """The values of the form that has a field of this name. Tick boxes give lists."""
    parser = _Forms()
    parser.feed(page.text.replace("\r\n", "\n"))
    return next(form for form in parser.forms if having in form)

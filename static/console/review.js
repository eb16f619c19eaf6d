// Moving through a review by keyboard and by link, and copying its snippets.
{
  const stops = () => [...document.querySelectorAll("[data-stop]")];

  const goTo = (summary) => {
    summary.focus({ preventScroll: true });
    summary.parentElement.scrollIntoView();
  };

  const currentStop = () =>
    stops().find((stop) => stop.parentElement.contains(document.activeElement));

  const step = (by) => {
    const all = stops();
    const at = all.indexOf(currentStop());
    const next = at < 0 ? all.find((stop) => stop.getBoundingClientRect().top >= 0) : all[at + by];
    const pageLink = document.querySelector(`#resource .pager [rel=${by > 0 ? "next" : "prev"}]`);
    if (next) goTo(next);
    else pageLink?.focus();
  };

  const toggle = () => {
    const card = currentStop()?.parentElement;
    if (card) card.open = !card.open;
  };

  const toggleAll = () => {
    const cards = [...document.querySelectorAll("details.change")];
    const open = !cards.some((card) => card.open);
    for (const card of cards) card.open = open;
  };

  const keys = {
    j: () => step(1),
    k: () => step(-1),
    o: toggle,
    O: toggleAll,
    "/": () => document.getElementById("search")?.focus(),
  };

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Enter" && target.id === "search") return target.blur();
    const isTyping = target.matches("textarea, select, input:not([type=checkbox])");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !keys[key]) return;
    event.preventDefault();
    keys[key]();
  });

  // A link to a resource that is on this page goes there, and so hides nothing.
  document.addEventListener("htmx:confirm", (event) => {
    const { address } = event.detail.elt.dataset;
    const card = address && document.querySelector(`[data-card="${CSS.escape(address)}"]`);
    if (!card) return;
    event.preventDefault();
    card.open = true;
    goTo(card.firstElementChild);
  });

  document.addEventListener("click", async ({ target }) => {
    if (!target.matches("[data-copy]")) return;
    const snippet = target.previousElementSibling;
    getSelection().selectAllChildren(snippet);
    // Browsers offer the clipboard only over HTTPS and on loopback.
    await navigator.clipboard?.writeText(snippet.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
    setTimeout(() => (target.textContent = "Copy"), 2000);
  });
}

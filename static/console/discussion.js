// A run's one comment form, which moves to the resource in question, and the comments at each card.
{
  const byId = (id) => document.getElementById(id);
  const form = byId("comment-form");
  const { text, address } = form.elements;
  // Approving, or signing in again, loads the page anew. The draft stays in this tab meanwhile.
  const DRAFT = `comment.1:${byId("content").dataset.user}:${form.getAttribute("action")}`;

  const keepDraft = () => {
    if (text.value) sessionStorage.setItem(DRAFT, JSON.stringify([text.value, address.value]));
    else sessionStorage.removeItem(DRAFT);
  };

  const setAddress = (value, place = byId("comment-home")) => {
    address.value = byId("comment-address").textContent = value;
    byId("comment-about").hidden = !value;
    if (form.parentElement !== place) place.append(form);
    keepDraft();
  };

  const draft = JSON.parse(sessionStorage.getItem(DRAFT));
  if (draft) {
    text.value = draft[0];
    setAddress(draft[1]);
  }
  text.addEventListener("input", keepDraft);
  text.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  });

  const postsAt = (card) => document.querySelector(`[data-posts-of="${card}"]`);

  document.addEventListener("click", (event) => {
    const { target } = event;
    const opener = target.closest("[data-comment-on], #comment-on-run");
    const card = postsAt(target.dataset.showCard)?.closest("details");
    if (opener) {
      setAddress(opener.dataset.commentOn ?? "", opener.closest(".card-talk") ?? undefined);
      text.focus();
    } else if (card) {
      card.open = true;
      card.scrollIntoView();
    }
    if (opener || card) event.preventDefault();
  });

  let sentText;
  form.addEventListener("htmx:beforeRequest", () => {
    sentText = text.value;
    byId("comment-answer").replaceChildren();
  });
  form.addEventListener("comment-sent", () => {
    // They may have gone on typing meanwhile.
    if (text.value.startsWith(sentText)) text.value = text.value.slice(sentText.length);
    sentText = undefined;
    keepDraft();
  });
  form.addEventListener("htmx:afterRequest", () => {
    if (byId("comment-answer").children.length) return;
    if (sentText === undefined) return text.value || setAddress("");
    const failure = Object.assign(document.createElement("p"), { className: "field-errors" });
    failure.textContent = "It was not sent. Try again, or reload the page: your text is kept.";
    byId("comment-answer").append(failure);
  });

  // Filtering replaces the cards, and the form may be in one.
  document.addEventListener("htmx:beforeSwap", ({ detail: { target } }) => {
    if (target.contains(form.parentElement)) setAddress(text.value ? address.value : "");
  });

  byId("discussion-posts").addEventListener("htmx:load", () => {
    for (const place of document.querySelectorAll("[data-posts-of]")) {
      const posts = document.querySelectorAll(`[data-at-card="${place.dataset.postsOf}"] .comment`);
      place.replaceChildren(...[...posts].map((post) => post.cloneNode(true)));
    }
  });
}

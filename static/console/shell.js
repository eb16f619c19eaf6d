// Menus, confirmations and parts that update themselves, on every page.

const openMenus = () => document.querySelectorAll("details.menu[open]");

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) menu.open = menu.contains(target);
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// An address with only the filters that are set is one that people can read and share.
document.addEventListener("htmx:configRequest", ({ detail: { verb, formData } }) => {
  if (verb !== "get") return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// A list stays as it is while someone is using it, or nobody is looking.
for (const moment of ["htmx:beforeRequest", "htmx:beforeSwap"]) {
  document.addEventListener(moment, (event) => {
    const part = event.detail.requestConfig.elt;
    if (!part.matches("[data-refreshing]")) return;
    const inUse =
      part.matches(":focus-within, :has(details[open], [type=checkbox]:checked)") ||
      !getSelection().isCollapsed;
    if (inUse || document.hidden) event.preventDefault();
  });
}

const showTrouble = (which) => {
  for (const id of ["offline", "signed-out"]) document.getElementById(id).hidden = id !== which;
};
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail: { xhr } }) =>
    showTrouble(xhr.status === 401 ? "signed-out" : "offline"),
  );
}
document.addEventListener("htmx:beforeOnLoad", () => showTrouble(null));

document.querySelector("[aria-invalid=true]")?.focus();

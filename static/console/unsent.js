// Keeps what was typed while its person signs in again. It stays in this tab, until the next page.

(() => {
  const KEY = "unsent.1";
  const { user } = document.getElementById("content").dataset;
  const SKIPPED = "[type=password], [type=file], [data-secret], [autocomplete=one-time-code]";

  const forms = () => [...document.querySelectorAll("main form[method=post]")];
  const actionOf = (form) => new URL(form.getAttribute("action") ?? "", location).pathname;
  const sendingTo = (action) => forms().filter((form) => actionOf(form) === action);
  const isTick = (field) => ["checkbox", "radio"].includes(field.type);
  const nameOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);

  // `opened_with` goes with the values, so that they cannot undo a change made meanwhile.
  const fieldsOf = (form) =>
    [...form.elements].filter(
      (field) =>
        field.matches("input, textarea, select") &&
        !field.matches(SKIPPED) &&
        (field.type !== "hidden" || field.name === "opened_with") &&
        !(field.type === "textarea" && form.elements.secret?.checked),
    );

  const valueOf = (field) => {
    if (field.type === "select-multiple") return [...field.selectedOptions].map((o) => o.value);
    return isTick(field) ? field.checked : field.value;
  };

  const fill = (field, value) => {
    if (value === undefined || value === valueOf(field)) return;
    if (Array.isArray(value)) for (const o of field.options) o.selected = value.includes(o.value);
    else field[isTick(field) ? "checked" : "value"] = value;
    field.closest("details")?.setAttribute("open", "");
    field.dispatchEvent(new Event("change", { bubbles: true }));
  };

  const keep = (typedIn, returnsTo) => {
    const kept = typedIn.map((form) => ({
      action: actionOf(form),
      position: sendingTo(actionOf(form)).indexOf(form),
      values: Object.fromEntries(fieldsOf(form).map((field) => [nameOf(field), valueOf(field)])),
    }));
    sessionStorage.setItem(KEY, JSON.stringify({ user, returnsTo, kept }));
  };

  document.addEventListener("submit", ({ target }) => keep(forms().filter((f) => f === target)));
  document.querySelector("#signed-out a").addEventListener("click", ({ currentTarget }) => {
    currentTarget.search = new URLSearchParams({ next: location.pathname + location.search });
    keep(forms(), location.pathname);
  });

  const draft = JSON.parse(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  const isBack = document.getElementById("unsent") || draft?.returnsTo === location.pathname;
  if (!isBack || draft?.user !== user) return;
  for (const { action, position, values } of draft.kept) {
    const form = sendingTo(action)[position];
    // A run that has moved on has no form, but a place for the comment that was not sent.
    const fields = form ? fieldsOf(form) : document.querySelectorAll(".draft textarea");
    for (const field of fields) fill(field, values[nameOf(field)]);
  }
})();

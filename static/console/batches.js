// Ticking a whole group, and saying what the button is about to sign.
{
  const boxesIn = (part) => [...part.querySelectorAll("[name=signatures]:enabled")];

  const count = () => {
    const ticked = boxesIn(document).filter((box) => box.checked);
    const production = ticked.filter((box) => "production" in box.dataset);
    const line = document.getElementById("ticked");
    if (line) line.textContent = `${ticked.length} ticked, ${production.length} in production.`;
  };

  document.addEventListener("click", ({ target }) => {
    const { ticks } = target.dataset;
    if (!ticks) return;
    for (const box of boxesIn(target.closest(".batch-group"))) {
      // What someone has rejected is only ever ticked by itself.
      box.checked = ticks === "all" && (box.checked || !("rejected" in box.dataset));
    }
    count();
  });
  document.addEventListener("change", count);
  count();
}

// Runs before the first paint, so that a dark page never flashes white.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const show = () => {
    document.documentElement.dataset.bsTheme = localStorage.getItem("theme") ?? systemTheme();
  };

  show();
  system.addEventListener("change", show);
  document.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-theme-toggle]")) return;
    const chosen = document.documentElement.dataset.bsTheme === "dark" ? "light" : "dark";
    // Switching back to the system's theme means following it again.
    if (chosen === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", chosen);
    show();
  });
}

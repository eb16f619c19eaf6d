// Opens the log when work starts or fails, and folds it away when there is a result to read.
{
  const logMatters = () => document.querySelector("[data-log-matters]").dataset.logMatters === "true";
  let mattered = logMatters();

  document.addEventListener("htmx:oobAfterSwap", () => {
    if (logMatters() === mattered) return;
    mattered = !mattered;
    const log = document.getElementById("log");
    if (mattered || !log.contains(document.activeElement)) log.open = mattered;
  });
}

// Sends a plan as soon as it is chosen, or dropped anywhere on the page.
{
  const form = document.getElementById("upload");
  const input = form.elements.plan;
  const title = form.querySelector(".blank-title");
  const invitation = title.textContent;

  const send = () => {
    const [file] = input.files;
    if (!file) return;
    // The server refuses it too, but a browser shows that only after sending everything.
    if (file.size > Number(form.dataset.maxBytes)) {
      const problem = document.getElementById("problem");
      problem.lastElementChild.textContent = form.dataset.tooLarge;
      problem.hidden = false;
      return form.reset();
    }
    title.textContent = `Reading ${file.name}…`;
    form.submit();
  };

  input.addEventListener("change", send);
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => form.classList.remove("dragging"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    form.classList.remove("dragging");
    input.files = event.dataTransfer.files;
    send();
  });
  addEventListener("pageshow", () => {
    title.textContent = invitation;
    form.reset();
  });
}

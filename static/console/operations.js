// The forms for state operations: picking addresses, and refusing a file that is too large.
{
  const pick = document.getElementById("pick");
  if (pick) {
    const addresses = document.getElementById("id_addresses");
    const add = () => {
      addresses.value = `${addresses.value.trim()}\n${pick.value}`.trim();
      pick.value = "";
    };
    document.getElementById("picker").hidden = false;
    pick.addEventListener("change", add);
    pick.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      add();
    });
  }

  // The server refuses it too, but a browser shows that only after sending everything.
  const input = document.querySelector("input[data-max-bytes]");
  input?.addEventListener("change", () => {
    const isTooLarge = input.files[0]?.size > Number(input.dataset.maxBytes);
    input.setCustomValidity(isTooLarge ? input.dataset.tooLarge : "");
    if (isTooLarge) input.reportValidity();
  });
}

const explorer = document.getElementById("explorer");
const answers = JSON.parse(explorer.dataset.answers);
const sliders = [...explorer.querySelectorAll("input")];

explorer.addEventListener("input", () => {
  for (const slider of sliders) {
    const shown = JSON.parse(slider.dataset.shown)[slider.value];
    document.getElementById(`${slider.id}-shown`).textContent = shown;
    slider.setAttribute("aria-valuetext", shown);
  }
  const answer = answers[sliders[0].value][sliders[1].value];
  explorer.querySelectorAll("dd").forEach((cell, index) => (cell.textContent = answer[index]));
});

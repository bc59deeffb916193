const filters = document.getElementById("filters");

function applyFilters() {
  const { suite, level, verdict, text } = Object.fromEntries(new FormData(filters));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of document.querySelectorAll("[data-rule]")) {
    const rule = document.getElementById(item.dataset.rule);
    const own = item.classList.contains("finding") ? item.firstElementChild.textContent : "";
    const wording = (rule.textContent + own).toLowerCase();
    item.hidden = !(
      (!suite || rule.dataset.suite === suite) &&
      (!level || rule.dataset.level === level) &&
      (!verdict || item.dataset.verdicts.split(" ").includes(verdict)) &&
      words.every((word) => wording.includes(word))
    );
  }
  for (const grid of document.querySelectorAll(".grid")) {
    grid.hidden = !grid.querySelector("tbody tr:not([hidden])");
  }
  const [shown, all] = ["tbody tr:not([hidden])", "tbody tr"].map((rows) => document.querySelectorAll(rows).length);
  filters.querySelector("output").value = `${shown} of ${all} rules`;
}

function reveal(hash) {
  const item = document.getElementById(hash.slice(1));
  if (item instanceof HTMLDetailsElement) {
    item.hidden = false;
    item.open = true;
    item.scrollIntoView();
    item.firstElementChild.focus({ preventScroll: true });
  }
}

function saveCase(button) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([button.nextElementSibling.textContent], { type: "application/json" }));
  link.download = button.dataset.save;
  link.click();
}

filters.hidden = false;
filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", ({ target }) => {
  // A second click on the same cell changes no hash.
  const link = target.closest("a[href^='#']");
  if (link) reveal(link.hash);
  if (target.dataset.save) saveCase(target);
});
applyFilters();
reveal(location.hash);

// Keys for the console, which works without them. A key presses the control that names it in
// `data-key`: in the row that has the focus, or else outside any row.
"use strict";

const rows = [...document.querySelectorAll(".row[tabindex]")];
const current = () => document.activeElement?.closest(".row[tabindex]");
const focus = (at) => rows[Math.max(0, Math.min(at, rows.length - 1))]?.focus();

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("select, input:not([type=radio], [type=checkbox])")) return;
  if (event.key === "j" || event.key === "k") {
    focus(rows.indexOf(current()) + (event.key === "j" ? 1 : -1));
    return;
  }
  // A key that is held down would judge one message after another.
  if (event.repeat) return;
  const controls = [...document.querySelectorAll("[data-key]")].filter((one) => one.dataset.key === event.key);
  const control =
    controls.find((one) => current()?.contains(one)) ?? controls.find((one) => !one.closest(".row"));
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});

// A message is ticked when it is judged relevant, and never stays ticked when it is judged not to be.
document.addEventListener("change", ({ target }) => {
  if (target.type === "radio") target.closest(".row").querySelector("[type=checkbox]").checked = target.value === "like";
});

// After a correction the page is loaded again, and the focus returns to the same place in the list.
document.addEventListener("submit", (event) => {
  sessionStorage.setItem(location.pathname, rows.indexOf(event.target.closest(".row")));
});
const place = Number(sessionStorage.getItem(location.pathname) ?? -1);
sessionStorage.removeItem(location.pathname);
if (place >= 0 || document.querySelector(".queue")) focus(place);

// Joins the dials, the kept scenarios and the day to what they show.

import { all, ask, element, fetched, follower, one } from "./common.js";
import { watch } from "./day.js";
import { hourlyChart, showEstimate, showStatus, table, tiles } from "./figures.js";

const TYPING_MS = 200;
const page = String(Math.random());
const form = one("#dials");
const effect = one("#effect");
const compare = one("#compare");
const nameBox = one("#keeping input");
const boxes = all("fieldset[data-key] input");
let opened = "";
let typing = null;
let isDayDue = true;
let listed = "";

const typed = () => Object.fromEntries(boxes.filter((box) => box.value).map((box) => [box.name, box.value]));
const loadDay = watch(typed);

function showMessages(fieldsets, fields = {}) {
  for (const fieldset of fieldsets) {
    const wrong = all("input", fieldset).filter((box) => box.name in fields);
    all("input", fieldset).forEach((box) => box.setAttribute("aria-invalid", wrong.includes(box)));
    one(".message", fieldset).textContent = [...new Set(wrong.map((box) => fields[box.name]))].slice(0, 3).join(" ");
    wrong.forEach((box) => box.closest("details")?.setAttribute("open", ""));
  }
}

const followDraft = follower("/draft", 150, (answer) => {
  showMessages(all("fieldset[data-key]"), answer.fields);
  if (answer.fields) showStatus(effect, "Mend the marked box first.", "stale");
  else showEstimate(effect, answer);
  if (answer.table) {
    one(".tiles", effect).replaceChildren(...tiles(answer.table));
    one("figcaption", effect).textContent = `${answer.measure}, by hour of arrival`;
    one("svg", effect).replaceChildren(...hourlyChart(answer.by_hour));
  }
  // The day waits for the first estimate, with which it would compete.
  if (isDayDue && (answer.table || answer.finished !== false)) {
    isDayDue = false;
    loadDay();
  }
});

function changed() {
  showStatus(effect, "Simulating…", "stale");
  one("#kept-as").textContent = "";
  one("#day").dataset.state = "stale";
  followDraft.stop();
  clearTimeout(typing);
  typing = setTimeout(() => {
    isDayDue = true;
    followDraft.start({ page, typed: typed() });
  }, TYPING_MS);
}

// Keeping under the name that was opened, or last kept, writes over that scenario.
function labelKeep() {
  one("#keep").textContent = opened && nameBox.value.trim().toLowerCase() === opened.toLowerCase() ? "Replace" : "Keep";
}

function setDials(name, setting) {
  opened = nameBox.value = name;
  boxes.forEach((box) => (box.value = setting[box.name] ?? ""));
  all("details", form).forEach((hours) => (hours.open = all("input", hours).some((box) => box.value)));
  showMessages([one("#keeping")]);
  labelKeep();
  changed();
}

function turn(box, direction) {
  const value = (Number(box.value) || 0) + direction * Number(box.dataset.step);
  box.value = value > 0 ? `+${value}` : value || "";
  changed();
}

async function save(button, path, fileName) {
  const label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Preparing…" });
  const response = await fetched(path);
  const refusal = response && !response.ok && (await response.json().catch(() => ({ fault: "It is no longer kept." })));
  one("#shelf-fault").textContent = refusal?.fault ?? "";
  if (response?.ok) element("a", { href: URL.createObjectURL(await response.blob()), download: fileName }).click();
  Object.assign(button, { disabled: false, textContent: label });
}

async function remove(name) {
  if (!confirm(`Remove "${name}" for good?`)) return;
  one("#shelf-fault").textContent = (await ask("/remove", { name })).fault ?? "";
  followKept.start({ page });
}

function shelfItem({ name, changes, setting, fault }) {
  const query = new URLSearchParams({ name });
  const button = (label, act) => element("button", { onclick: (event) => act(event.target) }, label);
  const open = () => {
    setDials(name, setting);
    form.scrollIntoView();
  };
  return element(
    "li",
    {},
    element("div", {}, element("b", { dir: "auto" }, name), element("span", { className: fault ? "message" : "quiet" }, fault || changes)),
    ...(setting ? [button("Open", open)] : []),
    button("Save the scenario file", (own) => save(own, `/scenario?${query}`, `${name}.toml`)),
    ...(fault ? [] : [button("Save its report", (own) => save(own, `/report?${query}`, `${name}.html`))]),
    button("Remove", () => remove(name)),
  );
}

function showShelf(kept) {
  one("#shelf-fault").textContent = "";
  const usable = kept.filter((each) => !each.fault).map((each) => each.name);
  one("#shelf").replaceChildren(...kept.map(shelfItem));
  one("#none-kept").hidden = kept.length > 0;
  one("#saving").hidden = one(".figures", compare).hidden = one(".status", compare).hidden = !usable.length;
  const watched = one("#watched");
  const chosen = watched.value;
  watched.replaceChildren(new Option("your changes", ""), ...usable.map((name) => new Option(name, name)));
  watched.value = usable.includes(chosen) ? chosen : "";
  if (chosen) loadDay();
}

const followKept = follower("/kept", 500, (answer) => {
  if (answer.kept && JSON.stringify(answer.kept) !== listed) {
    listed = JSON.stringify(answer.kept);
    showShelf(answer.kept);
  }
  showEstimate(compare, answer);
  if (answer.table) one(".table", compare).replaceChildren(...table(answer.table));
});

form.onsubmit = async (event) => {
  event.preventDefault();
  const answer = await ask("/keep", { name: nameBox.value, typed: typed(), replacing: opened });
  const elsewhere = answer.fields && { name: "Mend the marked box first." };
  showMessages([one("#keeping")], answer.name ? {} : { name: answer.fault, ...elsewhere, ...answer.fields });
  one("#kept-as").textContent = answer.name ? `Kept as "${answer.name}", in part 3 below.` : "";
  if (!answer.name) return;
  opened = answer.name;
  labelKeep();
  followKept.start({ page });
};
for (const box of boxes) {
  box.oninput = changed;
  box.onkeydown = (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1, Enter: 0 }[event.key];
    if (direction !== undefined) event.preventDefault();
    if (direction) turn(box, direction);
  };
}
all("[data-turn]").forEach((button) => (button.onclick = () => turn(one("input", button.parentNode), Number(button.dataset.turn))));
nameBox.oninput = labelKeep;
one("#clear").onclick = () => setDials("", {});
one("#report-all").onclick = (event) => save(event.target, "/report", "report.html");

changed();
followKept.start({ page });

// Plays a simulated day, with today beside a scenario.

import { ask, element, one } from "./common.js";

const FRAME_MS = 60;
const MINUTES_A_FRAME = 2;
const MOST_DOTS = 120;
const section = one("#day");
const slider = one("#minute");
let day = null;
let week = 0;
let playing = null;
let latest = 0;

const dot = (state, more = "") => element("i", { className: `${more} ${state.replace(" ", "-")}`, title: state });

function zone(title, marks) {
  return element("div", { className: "zone" }, element("span", {}, title), element("div", {}, ...marks));
}

function people(title, spells) {
  return zone(`${title}: ${spells.length}`, spells.slice(0, MOST_DOTS).map((spell) => dot(spell.state)));
}

// Each patient keeps one square. Of the others, as many are shown free as the roster has to spare.
function beds(pool, open, spells) {
  const inUse = new Map(spells.map((spell) => [spell.bed, spell.state]));
  let spare = open - inUse.size;
  const squares = Math.max(open, ...[...inUse.keys()].map((bed) => bed + 1));
  const marks = Array.from({ length: squares }, (_, bed) => dot(inUse.get(bed) ?? (spare-- > 0 ? "free" : "closed"), "bed"));
  const boarding = spells.filter((spell) => spell.state === "boarding").length;
  return zone(`${pool}: ${inUse.size} of ${open} in use, ${boarding} boarding`, marks);
}

function side({ name, spells, on_duty: onDuty }, minute) {
  const now = spells.filter((spell) => spell.since <= minute && minute < spell.until);
  const bedless = (...states) => now.filter((spell) => spell.pool === null && states.includes(spell.state));
  const levels = onDuty.map(([pool, servers]) => [pool, servers[minute]]);
  const ofBeds = levels.filter(([pool]) => day.beds.includes(pool));
  const staff = levels.filter(([pool]) => !day.beds.includes(pool)).map(([pool, count]) => `${pool}: ${count}. `);
  return element(
    "div",
    { className: "side" },
    element("h3", { dir: "auto" }, name),
    people(ofBeds.length ? "In the waiting room" : "Waiting", bedless("waiting")),
    ...ofBeds.map(([pool, open]) => beds(pool, open, now.filter((spell) => spell.pool === pool))),
    people(ofBeds.length ? "In care outside a bed, as at triage" : "In care or boarding", bedless("in care", "boarding")),
    element("p", { className: "quiet" }, ...staff, `Left unseen so far: ${bedless("left unseen").length}.`),
  );
}

function draw() {
  const minute = Number(slider.value);
  one("#clock").textContent = [Math.floor(minute / 60), minute % 60].map((part) => String(part).padStart(2, "0")).join(":");
  one(".sides", section).replaceChildren(...(day?.sides ?? []).map((each) => side(each, minute)));
}

function pause() {
  clearInterval(playing);
  playing = null;
  one("#play").textContent = "Play";
}

function play() {
  if (slider.value === slider.max) slider.value = 0;
  one("#play").textContent = "Pause";
  playing = setInterval(() => {
    slider.value = Number(slider.value) + MINUTES_A_FRAME;
    draw();
    if (slider.value === slider.max) pause();
  }, FRAME_MS);
}

// Returns the function that simulates the day anew. `typed` gives the dials as they are set.
export function watch(typed) {
  async function load() {
    const own = ++latest;
    section.dataset.state = "stale";
    const answer = await ask("/day", { name: one("#watched").value, typed: typed(), day: 7 * week + Number(one("#weekday").value) });
    if (own !== latest) return;
    day = answer.sides ? answer : null;
    one(".message", section).textContent = answer.fields ? "Mend your changes first." : (answer.fault ?? "");
    section.dataset.state = "finished";
    draw();
  }
  one("#play").onclick = () => (playing ? pause() : play());
  one("#watched").onchange = one("#weekday").onchange = load;
  one("#another").onclick = () => {
    week += 1;
    load();
  };
  slider.oninput = draw;
  return load;
}

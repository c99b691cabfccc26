// Selecting in the week grid, by mouse, touch and keyboard. Sorting and reserving
// work without this script, and the proposal that it shows is the server's own page.

const HOUR_MS = 3600e3;
const NARROW_PX = 600;
const HINT = "Point at a cell for its chance of use.";

const grid = document.getElementById("week");
const readout = document.getElementById("readout");
const dialog = document.getElementById("proposal");
const rows = [...document.querySelectorAll(".week tbody tr")];
const hours = [...document.querySelectorAll(".hours a")];
const box = Object.assign(document.createElement("div"), { className: "selection", hidden: true });

// The selection runs from anchor to head. Each is a cell: {row, hour}.
let anchor = { row: 0, hour: Math.max(0, hours.findIndex((a) => a.classList.contains("sorted"))) };
let head = anchor;
// gesture is "drag" while the mouse is down, and "corner" between two taps.
let gesture = null;
let pointerType = "mouse";
// asked counts the requests for proposals, so that only the latest is shown.
let asked = 0;

const clamp = (n, length) => Math.max(0, Math.min(length - 1, n));
const isMean = (row) => !("machine" in rows[row].dataset);
const boundsOf = (row) => rows[row].lastElementChild.getBoundingClientRect();
const plural = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

function cellAt({ clientX, clientY }) {
  const below = rows.findIndex((_, row) => clientY < boundsOf(row).bottom);
  const { left, width } = boundsOf(0);
  return {
    row: below < 0 ? rows.length - 1 : below,
    hour: clamp(Math.floor(((clientX - left) / width) * hours.length), hours.length),
  };
}

// selected returns the rectangle. A room's mean is only ever selected alone.
function selected() {
  const step = Math.sign(head.row - anchor.row);
  let last = anchor.row;
  while (last !== head.row && !isMean(last) && !isMean(last + step)) last += step;
  return {
    top: Math.min(anchor.row, last),
    bottom: Math.max(anchor.row, last),
    from: Math.min(anchor.hour, head.hour),
    to: Math.max(anchor.hour, head.hour) + 1,
  };
}

function describe({ row, hour }) {
  const percent = rows[row].dataset.percents.split(" ")[hour];
  const bar = [...rows[row].querySelectorAll("[data-from]")].findLast(({ dataset }) => dataset.from <= hour && hour < dataset.to);
  const chance = percent ? `${percent}% chance of use` : "its use is hidden";
  const machines = bar?.dataset.machines ? `${plural(Number(bar.dataset.machines), "machine")} ` : "";
  const reserved = !bar ? "" : `, ${machines}reserved by ${bar.classList.contains("own") ? "you" : "someone else"}`;
  return `${rows[row].cells[0].textContent}, ${hours[hour].title}: ${chance}${reserved}.`;
}

function place() {
  const { top, bottom, from, to } = selected();
  const first = boundsOf(top);
  const origin = grid.firstElementChild.getBoundingClientRect();
  const hourWidth = first.width / hours.length;
  Object.assign(box.style, {
    left: `${first.left - origin.left + from * hourWidth}px`,
    top: `${first.top - origin.top}px`,
    width: `${(to - from) * hourWidth}px`,
    height: `${boundsOf(bottom).bottom - first.top}px`,
  });
}

function select(cell, extend) {
  head = cell;
  if (!extend) anchor = cell;
  box.hidden = false;
  place();
  const { top, bottom, from, to } = selected();
  const what = isMean(top) ? `Machines in ${rows[top].cells[0].textContent}` : plural(bottom - top + 1, "machine");
  readout.textContent = extend ? `${what}, for ${plural(to - from, "hour")} from ${hours[from].title}.` : describe(cell);
}

function clear() {
  anchor = head;
  gesture = null;
  box.hidden = true;
  readout.textContent = HINT;
}

// reveal scrolls until a cell is clear of the headings that stay in place.
function reveal({ row, hour }) {
  const cells = boundsOf(row);
  const view = grid.getBoundingClientRect();
  const corner = grid.querySelector("th").getBoundingClientRect();
  const x = cells.left + (hour * cells.width) / hours.length;
  const margin = 32;
  grid.scrollBy(
    Math.min(0, x - corner.right - margin) + Math.max(0, x + margin - view.right),
    Math.min(0, cells.top - corner.bottom) + Math.max(0, cells.bottom + margin - view.bottom),
  );
}

function proposeSelection() {
  const { top, bottom, from, to } = selected();
  const query = new URLSearchParams({
    start: hours[from].dataset.at,
    end: new Date(Date.parse(hours[to - 1].dataset.at) + HOUR_MS).toISOString(),
  });
  if (isMean(top)) {
    query.set("room", rows[top].dataset.room);
    query.set("count", 1);
  } else {
    for (const row of rows.slice(top, bottom + 1)) query.append("machine", row.dataset.machine);
  }
  gesture = null;
  propose(`/reserve?${query}`);
}

async function propose(address) {
  const turn = ++asked;
  const text = await fetch(address).then((response) => response.text()).catch(() => "");
  if (turn !== asked) return;
  const answer = new DOMParser().parseFromString(text, "text/html").getElementById("answer");
  if (!answer) {
    // The session has ended, or the hub is down. The page itself will say which.
    location.assign(address);
    return;
  }
  dialog.firstElementChild.replaceChildren(answer);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button, a").focus();
}

function onPointerDown(event) {
  pointerType = event.pointerType;
  if (pointerType === "touch" || event.button !== 0 || !event.target.closest(".cells")) return;
  gesture = "drag";
  grid.setPointerCapture(event.pointerId);
  select(cellAt(event), event.shiftKey && !box.hidden);
}

function onPointerMove(event) {
  if (gesture === "drag") {
    select(cellAt(event), true);
    reveal(head);
  } else if (!gesture && event.target.closest(".cells")) {
    readout.textContent = describe(cellAt(event));
  }
}

function onPointerUp(event) {
  if (gesture !== "drag") return;
  select(cellAt(event), true);
  proposeSelection();
}

// A finger that drags scrolls the grid, so it selects with a tap on each corner.
function onTap(event) {
  if (pointerType !== "touch" || !event.target.closest(".cells")) return;
  select(cellAt(event), gesture === "corner");
  if (gesture === "corner") {
    proposeSelection();
  } else {
    gesture = "corner";
    readout.textContent += " Now tap the opposite corner.";
  }
}

const MOVES = {
  ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
  PageUp: [0, -24], PageDown: [0, 24], Home: [0, -Infinity], End: [0, Infinity],
};

const COMMANDS = {
  Enter: () => (box.hidden ? select(head, false) : proposeSelection()),
  Escape: clear,
  // The fragment gives the grid the focus again on the sorted page.
  s: () => location.assign(`${hours[selected().from].href}#week`),
};

function onKey(event) {
  if (event.target !== grid || event.ctrlKey || event.metaKey || event.altKey) return;
  const move = MOVES[event.key];
  const command = COMMANDS[event.key === "S" ? "s" : event.key];
  if (!move && !command) return;
  event.preventDefault();
  if (command) {
    if (!event.repeat) command();
    return;
  }
  select({ row: clamp(head.row + move[0], rows.length), hour: clamp(head.hour + move[1], hours.length) }, event.shiftKey);
  reveal(head);
}

// In the dialog, a link or a form that only asks again stays in the dialog.
function onDialogSubmit(event) {
  const form = event.target;
  if (form.method !== "get") return;
  event.preventDefault();
  propose(`/reserve?${new URLSearchParams(new FormData(form))}`);
}

function onDialogClick(event) {
  const link = event.target.closest("a[href^='/reserve?']");
  if (!link) return;
  event.preventDefault();
  propose(link.href);
}

if (grid) {
  grid.append(box);
  // A screen reader hands the arrow keys over only to an application.
  grid.role = "application";
  grid.addEventListener("pointerdown", onPointerDown);
  grid.addEventListener("pointermove", onPointerMove);
  grid.addEventListener("pointerup", onPointerUp);
  grid.addEventListener("pointercancel", () => gesture === "drag" && clear());
  grid.addEventListener("click", onTap);
  grid.addEventListener("keydown", onKey);
  grid.addEventListener("focus", () => box.hidden && grid.matches(":focus-visible") && select(head, false));
  dialog.addEventListener("submit", onDialogSubmit);
  dialog.addEventListener("click", onDialogClick);
  // A key that is still held from opening the dialog must not confirm it.
  dialog.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  dialog.addEventListener("close", () => asked++);
  new ResizeObserver(place).observe(grid);
  readout.hidden = document.getElementById("keys").hidden = false;
  clear();
  // On a narrow screen the hours come first, from the one sorted by, and the figures are a swipe away.
  if (grid.clientWidth < NARROW_PX) {
    const { left, width } = boundsOf(0);
    grid.scrollLeft = left + (Math.max(0, head.hour - 1) * width) / hours.length - rows[0].cells[0].getBoundingClientRect().right;
  } else if (head.hour > 0) {
    reveal(head);
  }
  if (location.hash === "#week") {
    grid.focus();
    select(head, false);
  }
  grid.classList.add("live");
}

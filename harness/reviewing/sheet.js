"use strict";
const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("sheet").textContent);
const packets = sheet.packets.map((p) => ({ ...p, agreed: new Map(Object.entries(p.agreed)) }));
const isRuling = sheet.role === "adjudication";
const storageKey = `masked-review-${sheet.id}`;
const blank = () => ({ at: 0, answers: {}, notes: {}, guided: null });
let progress = recall();
// The question that a key answers, or NONE, so that stray typing changes no finished packet.
const NONE = -1;
let current = NONE;
// After a key that is no answer, keys answer nothing until the reader moves: the keys that follow
// were meant for the questions after this one.
let isPaused = false;
let showsWholeContext = false;

const packet = () => packets[progress.at];
const answerTo = (p, { name }) => progress.answers[`${p.id} ${name}`] ?? p.agreed.get(name);
const firstOpen = (p, from = 0) => p.questions.findIndex((q, n) => n >= from && !answerTo(p, q));
const rowOf = (index) => byId("questions").children[index];
const isPair = (p) => p.answers.length > 1;
const keyFor = (value) => ({ first: "1", second: "2" })[value] ?? value[0];
const finished = () => packets.filter((p) => firstOpen(p) < 0);
const isFact = (question) => /^fact_\d+$/.test(question.name);
const differ = (p, { name }) => new Set(p.earlier.map(({ answers }) => answers[name])).size > 1;
const tell = (text) => { byId("status").textContent = text; };

function recall() {
  try {
    return JSON.parse(localStorage.getItem(storageKey)) ?? blank();
  } catch {
    return blank();
  }
}

function keep() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(progress));
  } catch {
    byId("forgetful").hidden = false;
    byId("kept").hidden = true;
  }
}

// Strings become text nodes, so nothing that a model wrote is ever read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function passage(heading, text, className = "") {
  return [make("h2", {}, heading), make("p", { className: `text ${className}`, dir: "auto" }, text)];
}

// The only HTML in a sheet is that of a diff, which the harness has escaped.
function judged({ said, changes }) {
  const text = make("p", { className: "text judged", dir: "auto" }, said);
  if (changes === null) return text;
  return make("div", { className: "judged work" },
    make("div", { innerHTML: changes }), said && Object.assign(text, { className: "text" }));
}

// What was asked comes first. If it is long, only its start is shown, to leave room for the answer.
function context(p) {
  if (!p.context.length) return [];
  const passages = make("div", { id: "context" }, ...p.context.flatMap(([name, text]) => passage(name, text)));
  const onclick = () => { showsWholeContext = !showsWholeContext; fitContext(); };
  return [passages, make("button", { id: "more", onclick })];
}

function fitContext() {
  const passages = byId("context");
  if (!passages) return;
  passages.classList.add("start");
  const isLong = passages.scrollHeight > passages.clientHeight + 48;
  passages.classList.toggle("start", isLong && !showsWholeContext);
  Object.assign(byId("more"), { hidden: !isLong, textContent: showsWholeContext ? "Show less" : "Show all of this" });
}

function reading(p) {
  const isWork = p.answers[0].changes !== null;
  const headings = isPair(p) ? ["First answer", "Second answer"] : [isWork ? "Work to judge" : "Text to judge"];
  const texts = p.answers.flatMap((each, n) => [make("h2", {}, headings[n]), judged(each)]);
  return [...context(p), make("div", { className: `texts ${isWork ? "of-work" : ""}` }, ...texts), ...earlierVerdicts(p)];
}

function earlierVerdicts(p) {
  if (!p.earlier.length && !p.remarks.length) return [];
  const lines = p.earlier.map(({ answers, note }, n) => {
    const given = p.questions.flatMap((q, i) =>
      differ(p, q) || !p.questions.some((other) => differ(p, other))
        ? [`Question ${i + 1}: ${answers[q.name]}. `] : []);
    return make("p", { className: "text" }, make("b", {}, `Reader ${n + 1}. `), ...given, `\n${note}`);
  });
  const remarks = p.remarks.map((note) => make("p", { className: "text" }, make("b", {}, "Left unjudged. "), note));
  return [make("details", {}, make("summary", {}, "What earlier readers said"), ...lines, ...remarks)];
}

function legend({ options }) {
  const meanings = options.filter(([, meaning]) => meaning).map((option) => option.join(": "));
  return meanings.length ? make("small", {}, meanings.join("\n")) : "";
}

function questionRow(p, question, index) {
  const label = make("p", { id: `label-${index}` }, `${isPair(p) ? "" : `${index + 1}. `}${question.text}`);
  if (differ(p, question)) label.append(make("mark", {}, "readers differ"));
  else if (p.agreed.has(question.name)) label.append(make("span", { className: "agreed" }, "readers agree"));
  const buttons = question.options.map(([value, title]) => {
    // The list stays still, so that a second click lands on the same question.
    const onclick = () => answer(index, value, { scroll: false });
    const key = make("kbd", { ariaHidden: "true" }, keyFor(value).toUpperCase());
    return make("button", { value, title, onclick, tabIndex: -1 }, ...(value[1] ? [key, " "] : []), value);
  });
  const properties = { className: "question", role: "group", tabIndex: 0 };
  const row = make("div", properties, label, ...buttons, isFact(question) || isPair(p) ? "" : legend(question));
  row.setAttribute("aria-labelledby", label.id);
  row.onfocus = () => { current = index; isPaused = false; refresh(); };
  return row;
}

// They stay open until the reader leaves a packet, and open again if a packet has other ones.
function showInstructions(p) {
  byId("task").textContent = isRuling
    ? "Earlier readers could not settle these. Answer what is still open in each packet; where they agree, their answer is filled in."
    : isPair(p) ? "Each packet has two answers, in a random order. Say which is better."
      : "Each packet has a text and some questions. Answer them all, or say in a note why you cannot.";
  byId("instructions").textContent = p.instructions;
  byId("guide").open = progress.guided !== p.instructions;
  offerToClear();
}

function offerToClear() {
  byId("clear").hidden = !Object.keys({ ...progress.answers, ...progress.notes }).length;
}

function turnTo(at) {
  if (!packets[at]) return;
  progress.guided = packet().instructions;
  openPacket(at);
}

function openPacket(at) {
  progress.at = at;
  const p = packet();
  showInstructions(p);
  document.querySelector("main").classList.toggle("pair", isPair(p));
  byId("reading").replaceChildren(...reading(p));
  const fact = p.questions.find(isFact);
  byId("facts").replaceChildren(...(fact ? [make("h2", {}, "What became of each fact?"), legend(fact)] : []));
  for (const scrolled of [byId("reading"), byId("judging")]) scrolled.scrollTo(0, 0);
  byId("questions").replaceChildren(...p.questions.map((q, index) => questionRow(p, q, index)));
  byId("note").value = progress.notes[p.id] ?? "";
  fitContext();
  keep();
  moveTo(firstOpen(p));
  window.scrollTo(0, 0);
  tellProgress();
}

function moveTo(index, { scroll = true } = {}) {
  current = index;
  isPaused = false;
  refresh();
  (rowOf(current) ?? byId("judging")).focus({ preventScroll: true });
  if (scroll) rowOf(current)?.scrollIntoView({ block: "nearest" });
}

function step(by) {
  const last = packet().questions.length - 1;
  moveTo(current === NONE ? last : Math.max(0, Math.min(current + by, last)));
}

function refresh() {
  const p = packet(), done = finished().length;
  [...byId("questions").children].forEach((row, index) => {
    row.classList.toggle("current", index === current);
    for (const button of row.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === answerTo(p, p.questions[index]));
    }
  });
  byId("place").textContent = `Packet ${progress.at + 1} of ${packets.length}`;
  byId("count").textContent = `${done} of ${packets.length} judged`;
  Object.assign(byId("bar"), { max: packets.length, value: done });
  byId("back").disabled = progress.at === 0;
  byId("forward").disabled = progress.at === packets.length - 1;
}

function tellProgress() {
  const p = packet(), open = p.questions.filter((question) => !answerTo(p, question)).length;
  const left = packets.length - finished().length;
  if (!left) tell("All judged. Save the file, and send it back.");
  else if (!open) tell(`This packet is judged. ${left} to go.`);
  else tell(`${open} question${open > 1 ? "s" : ""} to answer in this packet.`);
}

function answer(index, value, how) {
  const p = packet();
  progress.answers[`${p.id} ${p.questions[index].name}`] = value;
  keep();
  moveTo(firstOpen(p, index + 1), how);
  tellProgress();
}

// A key always answers the highlighted question, even one that is out of view. Were it dropped, the
// keys after it would answer the wrong questions.
function answerByKey(button) {
  const { x, y, width, height } = button.getBoundingClientRect(), number = current + 1;
  const wasInView = button.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  button.scrollIntoView({ block: "nearest" });
  answer(current, button.value);
  if (!wasInView) tell(`Question ${number}: ${button.value}. ${byId("status").textContent}`);
}

function pause(key) {
  if (!isPaused) tell(`\u201c${key}\u201d is no answer to question ${current + 1}. Press Enter to go on from there.`);
  isPaused = true;
}

// Focus stays on the questions, so the keys that turn a page are passed on to what is being read.
function scrollReading(pages) {
  const pane = byId("reading");
  const scrolled = getComputedStyle(pane).overflowY === "auto" ? pane : document.documentElement;
  scrolled.scrollBy(0, pages * 0.8 * scrolled.clientHeight);
}

function nextOpen() {
  if (isPaused) {
    moveTo(current);
    return tellProgress();
  }
  const order = packets.map((_, n) => (progress.at + n) % packets.length);
  const at = order.find((n) => firstOpen(packets[n]) >= 0);
  if (at === undefined) tellProgress();
  else if (at === progress.at) moveTo(firstOpen(packet()));
  else turnTo(at);
}

// The apostrophe stops a spreadsheet from running a note as a formula.
const cell = (text) => `"${(/^'*\s*[=+\-@]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;

function save() {
  const done = finished();
  const noted = packets.filter((p) => !done.includes(p) && progress.notes[p.id]?.trim());
  if (!done.length && !noted.length) return tell("Answer every question of a packet first.");
  const names = [...new Set(done.flatMap((p) => p.questions.map((question) => question.name)))];
  const rows = [
    ...done.map((p) => [p.id, sheet.role, ...names.map((name) => answerTo(p, { name }) ?? ""), progress.notes[p.id] ?? ""]),
    ...noted.map((p) => [p.id, sheet.role, ...names.map(() => ""), progress.notes[p.id]]),
  ];
  const lines = [["packet", "role", ...names, "note"], ...rows].map((row) => `${row.map(cell)}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  const download = `${sheet.role}s-${sheet.id}.csv`;
  make("a", { href, download }).click();
  const left = packets.length - done.length;
  tell(`Saved ${download}. ${left ? `It lacks ${left} unfinished${noted.length ? ", but has your notes on them" : ""}.` : "Send that file back."}`);
}

const commands = new Map(Object.entries({
  arrowup: () => step(-1),
  arrowdown: () => step(1),
  arrowleft: () => turnTo(progress.at - 1),
  arrowright: () => turnTo(progress.at + 1),
  enter: nextOpen,
  "/": () => byId("note").focus(),
  s: save,
  pagedown: () => scrollReading(1),
  pageup: () => scrollReading(-1),
}));

function commandFor({ key, target, repeat, shiftKey }) {
  if (target === byId("note")) return key === "Escape" ? () => moveTo(current) : null;
  if (["Enter", " "].includes(key) && target.matches("button[id], summary")) return null;
  if (key === " ") return () => scrollReading(shiftKey ? -1 : 1);
  if (target === byId("reading") && ["ArrowUp", "ArrowDown"].includes(key)) return null;
  const typed = key.toLowerCase();
  const buttons = rowOf(current)?.querySelectorAll("button") ?? [];
  const button = [...buttons].find(({ value }) => keyFor(value) === typed);
  // A key that is held down must not answer the questions below as well.
  if (button && !isPaused) return repeat ? null : () => answerByKey(button);
  const isStray = current !== NONE && /^[\p{L}\p{N}]$/u.test(key);
  return commands.get(typed) ?? (isStray ? () => pause(key) : null);
}

document.addEventListener("keydown", (event) => {
  const command = !(event.ctrlKey || event.metaKey || event.altKey) && commandFor(event);
  if (command) {
    event.preventDefault();
    command();
  }
});
// Another tab with this sheet has moved on; without this, the next key here would undo its work.
addEventListener("storage", ({ key }) => {
  if (key !== storageKey) return;
  progress = { ...recall(), at: progress.at };
  byId("note").value = progress.notes[packet().id] ?? "";
  refresh();
});
byId("note").oninput = ({ target }) => { progress.notes[packet().id] = target.value; keep(); };
byId("back").onclick = commands.get("arrowleft");
byId("forward").onclick = commands.get("arrowright");
byId("guide").ontoggle = offerToClear;
addEventListener("resize", fitContext);
byId("next").onclick = nextOpen;
byId("save").onclick = save;
byId("clear").onclick = () => {
  if (!confirm("Clear every answer on this sheet? Files that you have saved are not affected.")) return;
  progress = blank();
  openPacket(0);
};
byId("title").textContent = isRuling ? "Rulings on disputes" : "Masked review";
byId("rehearsal").hidden = !sheet.rehearsal;
openPacket(progress.at);

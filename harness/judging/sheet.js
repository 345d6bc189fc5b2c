"use strict";
const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("sheet").textContent);
const { packets } = sheet;
const storageKey = `masked-review-${sheet.id}`;
const blank = () => ({ at: 0, answers: {}, notes: {} });
let progress = recall();
let current = 0;

const packet = () => packets[progress.at];
const answerTo = (p, question) => progress.answers[`${p.id} ${question.name}`];
const firstOpen = (p) => p.questions.findIndex((question) => !answerTo(p, question));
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

function earlierVerdicts(p) {
  if (!p.earlier.length) return [];
  const lines = p.earlier.map(({ answers, note }, n) => {
    const given = p.questions.flatMap((q, i) =>
      differ(p, q) || !p.questions.some((other) => differ(p, other))
        ? [`Question ${i + 1}: ${answers[q.name]}. `] : []);
    return make("p", { className: "text" }, make("b", {}, `Reader ${n + 1}. `), ...given, `\n${note}`);
  });
  return [make("details", {}, make("summary", {}, "What earlier readers said"), ...lines)];
}

function legend({ options }) {
  const meanings = options.filter(([, meaning]) => meaning).map((option) => option.join(": "));
  return meanings.length ? make("small", {}, meanings.join("\n")) : "";
}

function questionRow(p, question, index) {
  const label = make("p", { id: `label-${index}` }, `${index + 1}. ${question.text}`);
  if (differ(p, question)) label.append(make("mark", {}, "readers differ"));
  const buttons = question.options.map(([value]) => {
    const onclick = () => answer(index, value);
    const key = make("kbd", { ariaHidden: "true" }, value[0].toUpperCase());
    return make("button", { value, onclick, tabIndex: -1 }, ...(value[1] ? [key, " "] : []), value);
  });
  const properties = { className: "question", role: "group", tabIndex: 0 };
  const row = make("div", properties, label, ...buttons, isFact(question) ? "" : legend(question));
  row.setAttribute("aria-labelledby", label.id);
  row.onfocus = () => { current = index; refresh(); };
  return row;
}

function openPacket(at) {
  progress.at = Math.max(0, Math.min(at, packets.length - 1));
  const p = packet();
  byId("reading").replaceChildren(
    ...passage("Text to judge", p.text, "judged"),
    ...earlierVerdicts(p),
    ...p.context.flatMap(([name, text]) => passage(name, text)),
    ...(p.instructions ? passage("Instructions", p.instructions) : []),
  );
  const fact = p.questions.find(isFact);
  byId("facts").replaceChildren(...(fact ? [make("h2", {}, "What became of each fact?"), legend(fact)] : []));
  for (const scrolled of [byId("reading"), byId("judging"), window]) scrolled.scrollTo(0, 0);
  byId("questions").replaceChildren(...p.questions.map((q, index) => questionRow(p, q, index)));
  byId("note").value = progress.notes[p.id] ?? "";
  tell("");
  keep();
  moveTo(firstOpen(p));
}

function moveTo(index) {
  current = Math.max(0, Math.min(index, packet().questions.length - 1));
  refresh();
  const row = byId("questions").children[current];
  row.focus({ preventScroll: true });
  if (matchMedia("(min-width: 50.01rem)").matches) row.scrollIntoView({ block: "nearest" });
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

function answer(index, value) {
  const p = packet();
  progress.answers[`${p.id} ${p.questions[index].name}`] = value;
  keep();
  moveTo(index + 1);
  if (finished().length === packets.length) tell("All judged. Press S to save the file.");
  else if (firstOpen(p) < 0) tell("Packet judged. Press Enter for the next.");
}

function nextOpen() {
  const order = packets.map((_, n) => (progress.at + n) % packets.length);
  const at = order.find((n) => firstOpen(packets[n]) >= 0);
  if (at === undefined) tell("All judged. Press S to save the file.");
  else openPacket(at);
}

// The apostrophe stops a spreadsheet from running a note as a formula.
const cell = (text) => `"${(/^'*\s*[=+\-@]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;

function save() {
  const done = finished();
  if (!done.length) return tell("Answer every question of a packet first.");
  const names = [...new Set(done.flatMap((p) => p.questions.map((question) => question.name)))];
  const rows = done.map((p) => [
    p.id, sheet.role, ...names.map((name) => answerTo(p, { name }) ?? ""), progress.notes[p.id] ?? "",
  ]);
  const lines = [["packet", "role", ...names, "note"], ...rows].map((row) => `${row.map(cell)}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  const download = `${sheet.role}s-${sheet.id}.csv`;
  make("a", { href, download }).click();
  const left = packets.length - done.length;
  tell(`Saved ${done.length} to ${download}.${left ? ` ${left} unfinished, and left out.` : ""}`);
}

const commands = new Map(Object.entries({
  arrowup: () => moveTo(current - 1),
  arrowdown: () => moveTo(current + 1),
  arrowleft: () => openPacket(progress.at - 1),
  arrowright: () => openPacket(progress.at + 1),
  enter: nextOpen,
  "/": () => byId("note").focus(),
  s: save,
}));

function commandFor({ key, target, repeat }) {
  if (target === byId("note")) return key === "Escape" ? () => moveTo(current) : null;
  if (key === "Enter" && target.matches("button[id], summary")) return null;
  if (target === byId("reading") && ["ArrowUp", "ArrowDown"].includes(key)) return null;
  const typed = key.toLowerCase();
  const option = packet().questions[current].options.find(([value]) => value[0] === typed);
  // A key that is held down must not answer the questions below as well.
  if (option) return repeat ? null : () => answer(current, option[0]);
  return commands.get(typed);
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
byId("next").onclick = nextOpen;
byId("save").onclick = save;
byId("clear").onclick = () => {
  if (!confirm("Clear every answer on this sheet? Files that you have saved are not affected.")) return;
  progress = blank();
  openPacket(0);
};
byId("title").textContent = sheet.role === "adjudication" ? "Adjudication" : "Masked review";
byId("rehearsal").hidden = !sheet.rehearsal;
openPacket(progress.at);


// One row of the comparison: its grades while closed, and its answers side by side when open.
// Text from the record is only ever appended as text. HTML is what our own templates escaped.
const LONGEST_NARROW = 240;

const badge = ([word, tone]) => element("span", `grade ${tone}`, word);

function cell(view, column, members) {
  const made = element("span", "cell", element("span", "column", column));
  made.classList.toggle("empty", !members.length);
  made.classList.toggle("match", view.hasContext && members.some((trial) => view.matches.has(trial)));
  if (members.length === 1) {
    const [trial] = members, grade = view.grade(trial);
    const gist = texts[trial.gist] || (view.measure && trial.filters.outcome) || "";
    made.append(badge(grade), grade[2] && (grade[2].startsWith("\u201c") ? " " : ": "), element("span", "note", grade[2]), element("span", "gist", gist));
    return made;
  }
  const outOf = (some) => ` ${some.length}\u00a0of\u00a0${members.length}`;
  for (const [word, same] of groupBy(members, (trial) => view.grade(trial)[0])) {
    const notes = distinct(same.flatMap((trial) => view.grade(trial)[2].split(", "))).filter(Boolean);
    made.append(element("span", "tally", badge([word, view.grade(same[0])[1]]), outOf(same), element("span", "gist", notes.join(", "))));
  }
  for (const [flaw, same] of groupBy(members.filter((trial) => trial.flaw), (trial) => trial.flaw))
    made.append(element("span", "tally", element("span", "bad", flaw), outOf(same)));
  return made;
}

function passage([title, number, form], against) {
  const text = texts[number], body = element(form === "html" ? "div" : "pre", "");
  if (form === "html") body.innerHTML = text;
  else body.append(...((against && against[1] !== number && marked(text, texts[against[1]])) || [text]));
  if (form !== "folded") return title ? [element("h4", "", title), body] : [body];
  const note = plural(text.length, "character") + (against && against[1] !== number ? ", differs" : "");
  return [element("details", "long", element("summary", "", `${title} (${note})`), body)];
}

// A passage's counterpart in another trial has the same title, the same number of times before it.
function counterpart(passages, n, others) {
  const named = (list) => list.filter(([title]) => title === passages[n][0]);
  return named(others)[named(passages.slice(0, n)).length];
}

function side(view, trial, other, isShared) {
  const part = (name, isSkipped) => trial[name].flatMap((each, n, all) =>
    isSkipped?.(each) ? [] : passage(each, other && counterpart(all, n, other[name])));
  const grades = trial.grades.map(([word, tone]) => element("span", `tag ${tone}`, word));
  const link = element("a", "own-link", "Link to this answer");
  link.dataset.view = new URLSearchParams({ trial: trial.name });
  link.href = address("comparison", link.dataset.view);
  return element("article", view.asked.has("trial") && view.matches.has(trial) ? "match" : "",
    element("header", "", element("strong", "", view.columnOf(trial)), badge(trial.grade),
      element("span", "grades", ...grades)),
    element("div", "", ...part("asked", isShared)),
    element("div", "got", ...part("got")),
    element("footer", "", element("code", "", trial.name), " ", link, element("small", "", texts[trial.attempts] || "Not attempted")));
}

function sides(view, members, isShared) {
  const ordered = view.columns.flatMap((name) => members.filter((trial) => view.columnOf(trial) === name));
  const otherOf = (n) => ordered[n ? 0 : ordered.length === 2 ? 1 : -1];
  const made = element("div", "answers", ...ordered.map((trial, n) => side(view, trial, otherOf(n), isShared)));
  const isShort = (trial) => trial.got.every(([, n, form]) => form === "text" && texts[n].length <= LONGEST_NARROW);
  made.classList.toggle("short", ordered.every((trial) => trial.got.length < 4 && isShort(trial)));
  return made;
}

const unfoldedIn = (view, rowKey) => view.asked.getAll("unfold").filter((key) => key.replace(/\/\d*$/, "") === rowKey);

function opened(view, row) {
  const isShared = (each) => row.trials.every((trial) => trial.asked.some((one) => String(one) === String(each)));
  const body = element("div", "opened", ...row.trials[0].asked.filter(isShared).flatMap((each) => passage(each)));
  const repeats = [...groupBy(row.trials, (trial) => trial.repeat)].sort(([a], [b]) => a - b);
  const matching = repeats.filter(([, members]) => members.some((trial) => view.matches.has(trial)));
  const [telling] = matching.find(([, members]) => view.differs(members)) ?? matching[0];
  const unfolded = unfoldedIn(view, row.key);
  for (const [repeat, members] of repeats) {
    const answers = () => sides(view, members, isShared);
    if (repeats.length === 1) body.append(answers());
    else {
      const grades = members.map((trial) => element("span", "", `${view.columnOf(trial)} `, badge(view.grade(trial))));
      const summary = element("summary", "", element("strong", "", `Repeat ${repeat}`), ...grades);
      const key = `${row.key}/${repeat}`;
      body.append(folded("fold repeat", key, summary, answers, unfolded.length ? unfolded.includes(key) : repeat === telling));
    }
  }
  if (body.querySelector("pre mark")) {
    const base = view.columns.length > 2 ? "the first column" : "the other side";
    body.append(element("p", "note", element("mark", "", "Marked"), ` words differ from ${base}.`));
  }
  return body;
}

function line(view, row, isOpen) {
  const [first] = row.trials, role = first.filters.role;
  const about = [...row.where, role !== "planned" && role].filter(Boolean).join(" · ");
  const name = element("span", "case", element("strong", "", first.case), " ",
    element("span", "note", about), element("span", "gist", texts[first.title]));
  const columns = groupBy(row.trials, (trial) => view.columnOf(trial));
  const cells = view.columns.map((column) => cell(view, column, columns.get(column) ?? []));
  return folded("trial", row.key, element("summary", "", name, ...cells), () => opened(view, row), isOpen);
}

// What it holds is built only when it is first shown, as marking differences takes time.
function folded(className, key, summary, build, isOpen) {
  const made = element("details", className, summary);
  made.dataset.key = key;
  made.fill = () => made.children.length === 1 && made.append(build());
  made.addEventListener("toggle", () => made.open && made.fill());
  if ((made.open = isOpen)) made.fill();
  return made;
}


// One row of the comparison: its grades while closed, and its answers side by side when open.
// Text from the record is only ever appended as text. HTML is what our own templates escaped.
const LONGEST_UNFOLDED = 600, LONGEST_NARROW = 240;

const badge = ([word, tone]) => element("span", `grade ${tone}`, word);

function cell(view, column, members) {
  const made = element("span", "cell", element("span", "column", column));
  made.classList.toggle("empty", !members.length);
  made.classList.toggle("match", view.hasContext && members.some((trial) => view.matches.has(trial)));
  if (members.length === 1) {
    const [trial] = members, grade = view.grade(trial);
    const gist = texts[trial.gist] || (view.measure && trial.filters.outcome) || "";
    made.append(badge(grade), grade[2] && ": ", element("span", "note", grade[2]), element("span", "gist", gist));
    return made;
  }
  for (const [word, same] of groupBy(members, (trial) => view.grade(trial)[0]))
    made.append(element("span", "tally", badge([word, view.grade(same[0])[1]]), ` ${same.length} of ${members.length}`));
  return made;
}

function passage([title, number, isHtml], against, folds) {
  const text = texts[number], body = element(isHtml ? "div" : "pre", "");
  if (isHtml) body.innerHTML = text;
  else body.append(...((against && against[1] !== number && marked(text, texts[against[1]])) || [text]));
  if (folds && !isHtml && text.length > LONGEST_UNFOLDED)
    return [element("details", "long", element("summary", "", `${title} (${plural(text.length, "character")})`), body)];
  return title ? [element("h4", "", title), body] : [body];
}

// A passage's counterpart in another trial has the same title, the same number of times before it.
function counterpart(passages, n, others) {
  const named = (list) => list.filter(([title]) => title === passages[n][0]);
  return named(others)[named(passages.slice(0, n)).length];
}

const sent = (trial) => trial.asked;

function side(view, trial, other, isShared) {
  const part = (of, folds) => of(trial).flatMap((each, n, all) =>
    folds && isShared(each) ? [] : passage(each, other && counterpart(all, n, of(other)), folds));
  const grades = trial.grades.map(([word, tone]) => element("span", `tag ${tone}`, word));
  return element("article", "",
    element("header", "", element("strong", "", view.columnOf(trial)), badge(trial.grade),
      element("span", "grades", ...grades)),
    element("div", "", ...part(sent, true)),
    element("div", "got", ...part((each) => each.got, false)),
    element("footer", "", element("code", "", trial.name), element("small", "", texts[trial.attempts] || "Not attempted")));
}

function sides(view, members, isShared) {
  const ordered = view.columns.flatMap((name) => members.filter((trial) => view.columnOf(trial) === name));
  const otherOf = (n) => ordered[n ? 0 : ordered.length === 2 ? 1 : -1];
  const made = element("div", "answers", ...ordered.map((trial, n) => side(view, trial, otherOf(n), isShared)));
  const isShort = (trial) => trial.got.every(([, n, isHtml]) => !isHtml && texts[n].length <= LONGEST_NARROW);
  made.classList.toggle("short", ordered.every((trial) => trial.got.length < 4 && isShort(trial)));
  return made;
}

function opened(view, row) {
  const isShared = (each) => row.trials.every((trial) => sent(trial).some((one) => String(one) === String(each)));
  const body = element("div", "opened", ...sent(row.trials[0]).filter(isShared).flatMap((each) => passage(each, null, true)));
  const repeats = [...groupBy(row.trials, (trial) => trial.repeat)].sort(([a], [b]) => a - b);
  const matching = repeats.filter(([, members]) => members.some((trial) => view.matches.has(trial)));
  const [telling] = matching.find(([, members]) => view.differs(members)) ?? matching[0];
  for (const [repeat, members] of repeats) {
    const answers = sides(view, members, isShared);
    if (repeats.length === 1) body.append(answers);
    else {
      const grades = members.map((trial) => element("span", "", `${view.columnOf(trial)} `, badge(view.grade(trial))));
      const fold = element("details", "fold repeat", element("summary", "", element("strong", "", `Repeat ${repeat}`), ...grades), answers);
      fold.open = repeat === telling;
      body.append(fold);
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
  const made = element("details", "trial", element("summary", "", name, ...cells));
  made.dataset.key = row.key;
  const fill = () => made.open && made.children.length === 1 && made.append(opened(view, row));
  made.open = isOpen;
  fill();
  made.addEventListener("toggle", fill);
  return made;
}

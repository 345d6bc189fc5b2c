
// Marking the words of one text that another lacks.
const MOST_COMPARISONS = 2_000_000;
const LEAST_SHARED = 0.4; // below it nearly every word would be marked, which says nothing

// The text as pieces to append, or null where marks would not help.
function marked(text, other) {
  const [ours, theirs] = [text, other].map((each) => each.match(/[\p{L}\p{N}]+\s*|[^]\s*/gu) ?? []);
  const shared = sharedWords(ours.map((word) => word.trim()), theirs.map((word) => word.trim()));
  if (!shared || shared.size < LEAST_SHARED * Math.min(ours.length, theirs.length)) return null;
  const runs = [];
  ours.forEach((word, n) => {
    if (runs.at(-1)?.shared === shared.has(n)) runs.at(-1).text += word;
    else runs.push({ shared: shared.has(n), text: word });
  });
  return runs.flatMap(({ shared, text }) =>
    shared ? [text] : [element("mark", "", text.trimEnd()), text.slice(text.trimEnd().length)]);
}

// The places in `a` of a longest common subsequence, or null if finding one would take too long.
function sharedWords(a, b) {
  const shared = new Set();
  let start = 0, endA = a.length, endB = b.length;
  while (start < endA && start < endB && a[start] === b[start]) shared.add(start++);
  while (start < endA && start < endB && a[endA - 1] === b[endB - 1]) shared.add(--endA), endB--;
  const height = endA - start, width = endB - start;
  if (height * width > MOST_COMPARISONS) return null;
  const longest = Array.from({ length: height + 1 }, () => new Uint16Array(width + 1));
  const same = (i, j) => a[start + i] === b[start + j];
  for (let i = height - 1; i >= 0; i--)
    for (let j = width - 1; j >= 0; j--)
      longest[i][j] = same(i, j) ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
  for (let i = 0, j = 0; i < height && j < width; ) {
    if (same(i, j)) shared.add(start + i++), j++;
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return shared;
}

// Sorting and filtering. The page is whole without this, which reads only the text of the tables.
const collator = new Intl.Collator("en", { numeric: true });

const words = text => text.toLowerCase().split(/[\s,()]+/);

function compare(a, b) {
  const difference = parseFloat(a) - parseFloat(b);
  return difference || collator.compare(a, b);
}

function addSorting(table) {
  const body = table.tBodies[0], headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.onclick = () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1, text = row => row.cells[column].textContent;
      headers.forEach(each => each.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      // A blank is not a low figure, so it comes last either way.
      body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || sign * compare(text(a), text(b))));
    };
  });
}

function addFilter(table) {
  const rows = [...table.tBodies[0].rows];
  const [line, input, count] = ["p", "input", "output"].map(tag => document.createElement(tag));
  Object.assign(input, { type: "search", placeholder: "Show rows with these words", ariaLabel: "Filter the rows" });
  input.oninput = () => {
    const wanted = words(input.value);
    for (const row of rows) {
      // From the start of a word, so that "lif" does not find "plif".
      const held = [...row.cells].flatMap(each => words(each.textContent));
      row.hidden = !wanted.every(word => held.some(each => each.startsWith(word)));
    }
    count.value = input.value ? `${rows.filter(row => !row.hidden).length} of ${rows.length} rows` : "";
  };
  line.className = "filter";
  line.append(input, count);
  table.parentElement.before(line);
}

for (const table of document.querySelectorAll("table:has(thead)")) {
  const size = table.tBodies[0].rows.length;
  if (size > 1) addSorting(table);
  if (size > 5) addFilter(table);
}

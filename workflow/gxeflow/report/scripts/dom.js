// Builds elements. Strings become text nodes, so users' names are never parsed as HTML.

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null));
  return element;
}

/** Return a table of `rows` of strings or elements. Columns in `numericIndices` are right-aligned. */
export function createTable(headings, rows, numericIndices = []) {
  const createRow = (tag, cells) =>
    createElement(
      "tr",
      {},
      ...cells.map((cell, index) =>
        createElement(tag, { className: numericIndices.includes(index) ? "number" : "" }, cell),
      ),
    );
  return createElement(
    "table",
    {},
    createElement("thead", {}, createRow("th", headings)),
    createElement("tbody", {}, ...rows.map((cells) => createRow("td", cells))),
  );
}

/** Replace the [value, text] `options` of `select`, keeping its value if that is still among them. */
export function setOptions(select, options) {
  const previousValue = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (options.some(([value]) => value === previousValue)) select.value = previousValue;
}

export function formatNumber(value, decimalCount, hasSign = false) {
  if (value == null || Number.isNaN(value)) return "";
  return value.toLocaleString("en", {
    minimumFractionDigits: decimalCount,
    maximumFractionDigits: decimalCount,
    signDisplay: hasSign ? "exceptZero" : "negative",
    useGrouping: false,
  });
}

/** Return the text of `column` for the line at `row`. */
export function formatCell(column, row) {
  const value = column.getValue(row);
  if (column.kind === "flag") return value ? "yes" : "";
  if (column.kind === "text") return value ?? "";
  return formatNumber(value, column.decimalCount, column.key.startsWith("vs_"));
}

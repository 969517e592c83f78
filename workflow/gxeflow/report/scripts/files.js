// Reads what the page embeds, and saves files from it.
import { createElement } from "gxeflow/dom.js";

/** Return a Response with the content of `element`, which is gzipped and in base64. */
export async function decompressElement(element) {
  const { body } = await fetch(`data:;base64,${element.textContent}`);
  return new Response(body.pipeThrough(new DecompressionStream("gzip")));
}

export function saveBlob(blob, fileName) {
  createElement("a", { href: URL.createObjectURL(blob), download: fileName }).click();
}

export function saveCsv(rows, fileName) {
  // An apostrophe keeps a spreadsheet from running a name as a formula.
  const formatValue = (value) =>
    typeof value === "string"
      ? `"${value.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`
      : String(value ?? "").replace("NaN", "");
  const text = rows.map((row) => `${row.map(formatValue).join(",")}\n`).join("");
  saveBlob(new Blob([`\ufeff${text}`], { type: "text/csv" }), fileName);
}

/** Save `tables`, which are parts of one table that each repeat its first `keyCount` columns. */
export function saveTables(tables, keyCount, fileName) {
  const readCell = (cell) => {
    const text = cell.querySelector("select, input")?.value ?? cell.textContent;
    const number = Number(text.replaceAll(",", ""));
    return cell.matches("td.number") && text && !Number.isNaN(number) ? number : text;
  };
  const rows = [...tables[0].rows].map((_, index) =>
    [...tables].flatMap((table, part) =>
      [...table.rows[index].cells].slice(part && keyCount).map(readCell),
    ),
  );
  saveCsv(rows, fileName);
}

/** Make every button that saves or copies something work. */
export function connectFileButtons() {
  const files = new Map(
    [...document.querySelectorAll("script[data-file]")].map((file) => [file.dataset.file, file]),
  );
  for (const button of document.querySelectorAll("button[data-file]")) {
    const path = button.dataset.file;
    button.onclick = async () =>
      saveBlob(await (await decompressElement(files.get(path))).blob(), path.replaceAll("/", "_"));
  }
  document.querySelectorAll("[data-key-count]").forEach((group, index) => {
    const onclick = () =>
      saveTables(
        group.querySelectorAll("table"),
        +group.dataset.keyCount,
        `table_${index + 1}.csv`,
      );
    group.append(createElement("button", { className: "link save", onclick }, "Save as CSV"));
  });
  for (const button of document.querySelectorAll("figure button.picture")) {
    const href = button.closest("figure").querySelector("img").src;
    button.onclick = () => createElement("a", { href, download: button.value }).click();
  }
  for (const button of document.querySelectorAll("button.copy")) {
    button.onclick = async () => {
      const source = button.parentElement.previousElementSibling;
      getSelection().selectAllChildren(source);
      await navigator.clipboard.writeText(getSelection().toString());
    };
  }
}

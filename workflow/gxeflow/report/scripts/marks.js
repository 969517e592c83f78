// A meeting's decisions on lines: keep or drop, use as a parent, and a comment.
import { createElement } from "gxeflow/dom.js";
import { saveCsv } from "gxeflow/files.js";

const FIELDS = ["decision", "parent", "comment"]; // the columns of the CSV, after `line`

export class Marks extends EventTarget {
  #study;
  #fileMarks; // by line, the values that the study read as `line_info`
  #edits; // by line and field: [line, its row in the file at the time, the new value]

  /** The browser stores the edits. One yields to a later change of its line in the file. */
  constructor(study) {
    super();
    this.#study = study;
    this.#fileMarks = new Map(study.marks.map(([line, ...values]) => [line, values]));
    this.#loadEdits();
    for (const [key, [line, original]] of this.#edits) {
      if (this.#fileMarks.has(line) && original !== this.#serialiseFileRow(line))
        this.#edits.delete(key);
    }
    this.#storeEdits();
    addEventListener("storage", () => {
      this.#loadEdits();
      this.dispatchEvent(new Event("change"));
    });
  }

  #loadEdits() {
    this.#edits = new Map(JSON.parse(localStorage.getItem(this.#study.storageKey)));
  }

  #storeEdits() {
    localStorage.setItem(this.#study.storageKey, JSON.stringify([...this.#edits]));
  }

  #serialiseFileRow(line) {
    return JSON.stringify(this.#fileMarks.get(line) ?? null);
  }

  #getFileValue(line, field) {
    return this.#fileMarks.get(line)?.[FIELDS.indexOf(field)] ?? "";
  }

  getValue(line, field) {
    return this.#edits.get(`${field} ${line}`)?.[2] ?? this.#getFileValue(line, field);
  }

  setValue(line, field, value) {
    this.#edits.set(`${field} ${line}`, [line, this.#serialiseFileRow(line), value]);
    this.#storeEdits();
    this.dispatchEvent(new Event("change"));
  }

  /** Return a row of the CSV for each line with any mark, whether or not it is in the list. */
  listRows() {
    const editedLines = [...this.#edits.values()].map(([line]) => line);
    return [...new Set([...this.#fileMarks.keys(), ...editedLines])]
      .map((line) => [line, ...FIELDS.map((field) => this.getValue(line, field))])
      .filter((row) => row.slice(1).some(Boolean));
  }

  saveFile(fileName) {
    // An apostrophe tells the text NA from R's missing value; see data/tables/text_values.py.
    const rows = this.listRows().map(([line, ...values]) => [
      line,
      ...values.map((value) => value.trim().replace(/^'*NA$/, "'$&")),
    ]);
    saveCsv([["line", ...FIELDS], ...rows], fileName);
  }

  /** Return the list's columns for the marks, which `createInput` lets a user edit. */
  listColumns() {
    return FIELDS.map((field) => ({
      key: field,
      title: field === "parent" ? "use as parent" : field,
      kind: "text",
      group: "main",
      getValue: (row) => this.getValue(this.#study.lines[row], field),
      createInput: (row) => this.#createInput(this.#study.lines[row], field),
    }));
  }

  #createInput(line, field) {
    const options = ["", "keep", "drop"].map((text) => new Option(text, text));
    const input =
      field === "decision"
        ? createElement("select", {}, ...options)
        : createElement("input", { type: field === "parent" ? "checkbox" : "text" });
    const property = field === "parent" ? "checked" : "value";
    return Object.assign(input, {
      className: "mark",
      ariaLabel: `${field}: ${line}`,
      [property]: this.getValue(line, field),
      showStoredValue: () => {
        if (input !== document.activeElement) input[property] = this.getValue(line, field);
      },
      oninput: () =>
        this.setValue(line, field, field === "parent" ? (input.checked ? "yes" : "") : input.value),
    });
  }
}

// The list as a table with filters. DataTables draws one page, so a long list stays quick.
import { createElement, createTable, formatCell, setOptions } from "gxeflow/dom.js";
import { saveCsv } from "gxeflow/files.js";

const PRINT_WIDTH = 100; // characters across an A4 page
const FILTER_NAMES = ["line", "status", "reliability", "marked", "culled"];

const normaliseName = (name) => name.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

export class ListTable {
  #section;
  #DataTable;
  #markColumns;
  #createLineButton;
  #table;
  #list;
  #columns;
  #visibleColumns;
  #sorting = null; // [key, "asc" or "desc"], or null for the list's order
  #rows = [];
  #pageRows = [];

  constructor(section, DataTable, marks, createLineButton) {
    this.#section = section;
    this.#DataTable = DataTable;
    this.#markColumns = marks.listColumns();
    this.#createLineButton = createLineButton;
    for (const name of FILTER_NAMES) this.#getControl(name).oninput = () => this.#table.draw();
    this.#getControl("more").oninput = () => this.#createTable();
    this.#getControl("environment").oninput = ({ target }) => {
      const isColumn = this.#list.getColumn(target.value);
      this.#sorting = isColumn ? [target.value, this.#list.sign > 0 ? "desc" : "asc"] : null;
      this.#createTable();
    };
    this.#getControl("save").onclick = () => this.#saveRows();
    addEventListener("beforeprint", () => this.#renderForPrint());
  }

  #getControl(name) {
    return this.#section.querySelector(`[name=${name}]`);
  }

  /** Show `list` in its own order. The filters stay as they are. */
  showList(list) {
    const [decision, parent, comment] = this.#markColumns;
    const position = list.columns.indexOf(list.getColumn("vs_checks") ?? list.getColumn("genomic"));
    const isMark = ({ key }) => this.#markColumns.some((column) => column.key === key);
    const columns = list.columns.filter((column) => !(list.hasMarks && isMark(column)));
    this.#columns = [...columns.toSpliced(position + 1, 0, decision, parent), comment];
    [this.#list, this.#sorting] = [list, null];
    const environments = list.columns.filter(({ group }) => group === "environment");
    const options = [["", "none"], ["all", "all"], ...environments.map((c) => [c.key, c.title])];
    if (environments.length) setOptions(this.#getControl("environment"), options);
    this.#getControl("environment").closest("label").hidden = !environments.length;
    this.#getControl("culled").closest("label").hidden = !list.getColumn("culled");
    this.#getControl("reliability").closest("label").hidden = !list.getColumn("reliability");
    this.#createTable();
  }

  #createTable() {
    const environment = this.#getControl("environment").value;
    const isShown = {
      main: true,
      more: this.#getControl("more").checked,
      environment: environment === "all",
    };
    const chosen = this.#columns.filter(({ key }) => key === environment);
    const columns = this.#columns.filter(({ group }) => isShown[group]).toSpliced(4, 0, ...chosen);
    this.#visibleColumns = columns;
    const pageLength = this.#table?.page.len() ?? 15;
    this.#table?.destroy(true);
    const element = createTable(
      columns.map(({ title }) => title),
      [],
    );
    element.className = "compact hover";
    this.#section.querySelector(".table-container").append(element);
    const sortedIndex = columns.findIndex(({ key }) => key === this.#sorting?.[0]);
    this.#table = new this.#DataTable(element, {
      serverSide: true,
      ajax: (request, respond) => respond(this.#selectPage(request)),
      order: sortedIndex < 0 ? [] : [[sortedIndex, this.#sorting[1]]],
      pageLength,
      lengthMenu: [15, 50, 200],
      autoWidth: false,
      layout: {
        topStart: null,
        topEnd: null,
        bottomEnd: { paging: { buttons: 5 } },
        bottom2End: "pageLength",
      },
      language: { lengthMenu: "_MENU_ lines a page", info: "_START_ to _END_ of _TOTAL_ lines" },
      createdRow: (tableRow, { row }) => {
        tableRow.classList.toggle("untested", this.#list.getColumn("records").getValue(row) === 0);
      },
      columns: columns.map((column) => ({
        data: "row",
        type: column.kind === "number" ? "num" : "string",
        orderSequence:
          column.kind === "text" || column.isRank ? ["asc", "desc", ""] : ["desc", "asc", ""],
        render: (row, purpose) => (purpose === "display" ? this.#createCell(column, row) : ""),
      })),
    });
  }

  #createCell(column, row) {
    if (column.key === "line") return this.#createLineButton(row);
    return column.createInput?.(row) ?? createElement("span", {}, formatCell(column, row));
  }

  /** Answer a request of DataTables with the filtered and sorted rows of one page. */
  #selectPage({ draw, start, length, order: [order] }) {
    this.#rows = this.#filterRows();
    const column = order?.dir && this.#visibleColumns[order.column];
    this.#sorting = column ? [column.key, order.dir] : null;
    if (column) {
      const values = new Map(this.#rows.map((row) => [row, column.getValue(row)]));
      const isBlank = (row) => Number.isNaN(values.get(row)) || (values.get(row) ?? "") === "";
      const compare =
        column.kind === "text"
          ? new Intl.Collator("en", { numeric: true }).compare
          : (a, b) => a - b;
      const sign = order.dir === "asc" ? 1 : -1;
      this.#rows.sort(
        (a, b) => isBlank(a) - isBlank(b) || sign * compare(values.get(a), values.get(b)),
      );
    }
    this.#pageRows = this.#rows.slice(start, start + length);
    return {
      draw,
      data: this.#pageRows.map((row) => ({ row })),
      recordsTotal: this.#list.order.length,
      recordsFiltered: this.#rows.length,
    };
  }

  #filterRows() {
    const { order, getColumn } = this.#list;
    const [query, status, minReliability, mark] = FILTER_NAMES.map(
      (n) => this.#getControl(n).value,
    );
    const [decision, parent, comment] = this.#markColumns.map(({ getValue }) => getValue);
    const [line, statuses, reliability, rank] = ["line", "status", "reliability", "rank"].map(
      getColumn,
    );
    const name = normaliseName(query.trim());
    const getName = (row) => normaliseName(line.getValue(row));
    // An exact name matches only that line; any other query matches by substring.
    const isExactName = name && order.some((row) => getName(row) === name);
    const hasMark = {
      keep: (row) => decision(row) === "keep",
      drop: (row) => decision(row) === "drop",
      parent,
      any: (row) => decision(row) || parent(row) || comment(row),
      undecided: (row) => !decision(row),
    };
    const tests = [
      name && ((row) => (isExactName ? getName(row) === name : getName(row).includes(name))),
      status && ((row) => statuses.getValue(row) === status),
      reliability &&
        minReliability > 0 &&
        ((row) => !(+formatCell(reliability, row) < minReliability)),
      hasMark[mark],
      getColumn("culled") &&
        this.#getControl("culled").checked &&
        ((row) => rank.getValue(row) > 0),
    ].filter(Boolean);
    return order.filter((row) => tests.every((test) => test(row)));
  }

  #saveRows() {
    const rows = this.#rows.map((row) => this.#columns.map(({ getValue }) => getValue(row)));
    saveCsv([this.#columns.map(({ key }) => key), ...rows], "list.csv");
  }

  /** Copy the page of rows on screen into plain tables that fit A4, under the filters in force. */
  #renderForPrint() {
    const [line, ...columns] = this.#visibleColumns.filter((column) =>
      this.#pageRows.some((row) => formatCell(column, row)),
    );
    const measureWidth = (column) => {
      const texts = [
        ...column.title.split(" "),
        ...this.#pageRows.map((row) => formatCell(column, row)),
      ];
      return 2 + Math.min(Math.max(...texts.map((text) => text.length)), 22);
    };
    const parts = [];
    let availableWidth = 0;
    for (const column of columns) {
      if (measureWidth(column) > availableWidth) {
        parts.push([line]);
        availableWidth = PRINT_WIDTH - measureWidth(line);
      }
      parts.at(-1).push(column);
      availableWidth -= measureWidth(column);
    }
    const filters = ["list", ...FILTER_NAMES]
      .map((name) => this.#getControl(name))
      .filter((control) => !control.closest("label").hidden)
      .filter((control) =>
        control.type === "checkbox" ? control.checked : control.value && control.value !== "0",
      )
      .map((control) => {
        const label = control.closest("label").querySelector("span").textContent;
        return control.type === "checkbox"
          ? label
          : `${label}: ${control.selectedOptions?.[0].text ?? control.value}`;
      });
    const summary = [this.#section.querySelector(".dt-info").textContent, ...filters].join(". ");
    const tables = parts.map((part) =>
      createTable(
        part.map(({ title }) => title),
        this.#pageRows.map((row) => part.map((column) => formatCell(column, row))),
        part.flatMap(({ kind }, index) => (kind === "number" ? [index] : [])),
      ),
    );
    this.#section
      .querySelector(".printed-list")
      .replaceChildren(createElement("p", {}, `${summary}.`), ...tables);
  }
}

// Connects one data set's form, list, marks, cards and charts.
import { renderCards } from "gxeflow/cards.js";
import { drawRecords, drawTradeOff } from "gxeflow/charts.js";
import { CriteriaForm, describeCriteria, formatConfig } from "gxeflow/criteria.js";
import { createElement, setOptions } from "gxeflow/dom.js";
import { saveTables } from "gxeflow/files.js";
import { ListTable } from "gxeflow/list_table.js";
import { Marks } from "gxeflow/marks.js";
import { areEquivalent, buildList } from "gxeflow/ranking.js";

const MAX_NAMED_LINES = 5;

function describeChange(study, list) {
  const [status, rank] = ["status", "rank"].map(list.getColumn);
  const rows = list.order.filter(
    (row) => rank.getValue(row) > 0 && status.getValue(row) !== "check",
  );
  if (!rows.length) return "These limits cull every line. Check their units, or widen them.";
  const names = rows.slice(0, MAX_NAMED_LINES).map((row) => study.lines[row]);
  const culledCount = list.order.filter((row) => !(rank.getValue(row) > 0)).length;
  return [
    `Under your weights and limits, the best ${names.length > 1 ? "lines are" : "line is"} ${names.join(", ")}.`,
    culledCount &&
      `${culledCount.toLocaleString("en")} ${culledCount > 1 ? "lines are" : "line is"} culled.`,
    "The summary, the crosses, the figures and the files are still for the study's own.",
  ]
    .filter(Boolean)
    .join(" ");
}

export function connectSelection(section, study, DataTable) {
  const find = (selector) => section.querySelector(selector);
  const getControl = (name) => find(`[name=${name}]`);
  const findEverywhere = (className) =>
    [...document.getElementsByClassName(className)].filter((e) => e.dataset.name === study.name);
  const marks = new Marks(study);
  const comparedRows = new Set();
  let list;

  function createLineButton(row) {
    const properties = { className: "link line", value: row, onclick: () => toggleLine(row) };
    const button = createElement("button", properties, study.lines[row]);
    button.ariaPressed = comparedRows.has(row);
    return button;
  }

  function toggleLine(row) {
    if (!comparedRows.delete(row)) comparedRows.add(row);
    showCards();
    if (comparedRows.size === 1) find(".cards").scrollIntoView({ block: "nearest" });
  }

  function showCards() {
    const [rows, trait] = [[...comparedRows], study.traits.get(getControl("trait").value)];
    renderCards(find(".cards"), study, list, rows, trait, marks.listColumns(), createLineButton);
    for (const button of section.querySelectorAll("button.line")) {
      button.ariaPressed = comparedRows.has(+button.value);
    }
    drawRecords(find(".cards .chart"), study, trait, rows);
  }

  function showTradeOff() {
    const columns = list.columns.filter(({ kind, group }) => kind === "number" && group === "main");
    const choices = columns.filter(({ key }) => !/^(rank|vs_)/.test(key));
    const traitColumns = choices.filter(({ key }) => key.startsWith("genomic_"));
    const defaults = list.criteria.index.size ? traitColumns : [choices[0], ...traitColumns];
    const axes = ["x", "y"].map((name, index) => {
      const select = getControl(name);
      const isKept = choices.some(({ key }) => key === select.value);
      setOptions(
        select,
        choices.map(({ key, title }) => [key, title]),
      );
      if (!isKept)
        select.value = (defaults[index] ?? list.getColumn("reliability") ?? choices.at(-1)).key;
      return list.getColumn(select.value);
    });
    if (find(".trade-off").open)
      drawTradeOff(find(".trade-off .chart"), study, list, axes, toggleLine);
  }

  function showMarks() {
    const rows = marks.listRows();
    const count = (column, value) => rows.filter((row) => row[column] === value).length;
    const counts = `${count(1, "keep")} kept, ${count(1, "drop")} dropped, ${count(2, "yes")} to cross.`;
    find(".mark-counts").textContent = rows.length ? `Marked: ${counts}` : "";
    getControl("decisions").disabled = !rows.length;
    for (const input of section.querySelectorAll(".mark")) input.showStoredValue();
  }

  function showList() {
    let criteria;
    try {
      criteria = form.readCriteria();
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      find(".change").textContent = `${error.message} The list is as it was.`;
      if (list) return;
      // The inputs were restored after a reload, and there is no list yet.
      form.resetInputs();
      criteria = form.readCriteria();
    }
    const selection = buildList(study, criteria);
    const isChanged = !areEquivalent(criteria, study.criteria);
    find(".change").textContent = isChanged ? describeChange(study, selection) : "";
    find(".config").textContent = formatConfig(study, criteria);
    for (const element of findEverywhere("list-definition")) {
      element.textContent = describeCriteria(study, criteria);
    }
    form.showResponses(selection);
    const trait = getControl("list").value;
    list = trait ? buildList(study, { ...criteria, trait, index: new Map() }) : selection;
    table.showList({ ...list, hasMarks: study.marks.length > 0 });
    showCards();
    showTradeOff();
  }

  function showSelection() {
    getControl("list").value = "";
    showList();
  }

  const form = new CriteriaForm(study, find(".criteria .scroll"), showSelection);
  const table = new ListTable(section, DataTable, marks, createLineButton);
  const traitOptions = [...study.traits.keys()].map((name) => [name, name]);
  setOptions(getControl("list"), [["", "the selection"], ...traitOptions]);
  setOptions(getControl("trait"), traitOptions);
  setOptions(getControl("status"), [
    ["", "any"],
    ...study.statuses.map((status) => [status, status]),
  ]);
  for (const name of ["list", "trait"])
    getControl(name).closest("label").hidden = study.traits.size < 2;
  getControl("list").oninput = showList;
  getControl("trait").oninput = showCards;
  getControl("x").oninput = getControl("y").oninput = find(".trade-off").ontoggle = showTradeOff;
  getControl("decisions").onclick = () =>
    marks.saveFile(study.isOneOfSeveral ? `${study.name}_decisions.csv` : "decisions.csv");
  getControl("reset").onclick = () => {
    form.resetInputs();
    showSelection();
  };
  getControl("close").onclick = () => {
    comparedRows.clear();
    showCards();
  };
  for (const name of ["summary", "records"]) {
    getControl(name).onclick = () => saveTables([find(`.${name} table`)], 0, `lines_${name}.csv`);
  }
  marks.addEventListener("change", showMarks);
  section.hidden = false;
  for (const element of findEverywhere("static-list")) element.hidden = true;
  showList();
  showMarks();
}

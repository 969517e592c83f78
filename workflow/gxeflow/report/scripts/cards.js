// Lines side by side: each one's parents, seasons, estimates and records, beside the checks'.
import { createTable, formatCell, formatNumber } from "gxeflow/dom.js";
import { computeMean } from "gxeflow/ranking.js";

/** Return a Map from each environment's index to the record of the line at `row`. */
export function findRecords({ records }, row) {
  const result = new Map();
  for (let i = records.rows.indexOf(row); records.rows[i] === row; i++) {
    result.set(records.environments[i], records.values[i]);
  }
  return result;
}

/** Return a Map from each environment's index to the checks' mean record there. */
export function computeCheckMeans(study, trait) {
  const records = study.checkRows.flatMap((row) => [...findRecords(trait, row)]);
  const groups = Map.groupBy(records, ([environment]) => environment);
  return new Map(
    [...groups].map(([key, pairs]) => [key, computeMean(pairs.map((pair) => pair[1]))]),
  );
}

function createSummary(study, list, rows, markColumns, createLineButton) {
  const createRow = (title, format) => [title, ...rows.map(format)];
  const describeSeasons = (row) => {
    const years = [...study.traits.values()].flatMap((trait) =>
      [...findRecords(trait, row).keys()].map((index) => trait.environments[index].year),
    );
    return [...new Set(years)].filter(Boolean).sort().join(", ");
  };
  const keys = ["rank", "status", "culled", "parent1", "parent2", "relationship_source"];
  if (list.criteria.index.size) keys.push("genomic", "vs_checks");
  const infoKeys = study.infoKeys.filter((key) => !markColumns.some((mark) => mark.key === key));
  const columns = [...keys, ...infoKeys].map(list.getColumn).filter(Boolean);
  const cells = [
    ...columns.map((column) => createRow(column.title, (row) => formatCell(column, row))),
    createRow("parents", (row) => study.pedigrees[row] ?? ""),
    createRow("seasons", describeSeasons),
    ...[...study.traits.values()].flatMap(({ name, columns: columnsByKey, checkValues }) => {
      const value = columnsByKey.get("genomic");
      const format = (key, row) =>
        columnsByKey.has(key) ? formatCell(columnsByKey.get(key), row) : "";
      const checkMean = computeMean([...checkValues.values()].filter(Number.isFinite));
      const formatGap = (row) =>
        formatNumber(value.getValue(row) - checkMean, value.decimalCount, true);
      const formatEstimate = (row) =>
        [format("genomic", row), format("sd", row)].filter(Boolean).join(" ± ");
      return [
        createRow(`${name}: estimate ± sd`, formatEstimate),
        createRow(`${name}: gap to the checks`, formatGap),
        createRow(`${name}: reliability`, (row) => format("reliability", row)),
      ];
    }),
    ...markColumns.map((column) => createRow(column.title, column.createInput)),
  ];
  const filledCells = cells.filter((row) => row.slice(1).some(Boolean));
  return createTable(["line", ...rows.map(createLineButton)], filledCells);
}

function createRecordTable(study, trait, rows) {
  const { decimalCount } = trait.columns.get("genomic");
  const format = (value) => formatNumber(value, decimalCount);
  const records = rows.map((row) => findRecords(trait, row));
  const checkMeans = computeCheckMeans(study, trait);
  // Lines without any record are shown by their estimates in the latest environments.
  const recorded = [...trait.environments.keys()].filter((i) =>
    records.some((line) => line.has(i)),
  );
  const indices = recorded.length ? recorded : [...trait.environments.keys()].slice(-20);
  const headings = [
    "environment",
    ...rows.flatMap((row) => [`${study.lines[row]}: record`, `${study.lines[row]}: estimate`]),
    ...(checkMeans.size ? ["checks' mean record"] : []),
    "all lines' mean record",
  ];
  const cells = indices.map((index) => {
    const { name, year, mean } = trait.environments[index];
    const estimates = trait.columns.get(`genomic_${name}`);
    return [
      year && !name.includes(year) ? `${name} (${year})` : name,
      ...rows.flatMap((row, i) => [
        format(records[i].get(index)),
        format(estimates?.getValue(row)),
      ]),
      ...(checkMeans.size ? [format(checkMeans.get(index))] : []),
      format(mean),
    ];
  });
  return createTable(headings, cells, [...headings.keys()].slice(1));
}

/** Fill `section` with the cards of the lines at `rows`, and their records of `trait`. */
export function renderCards(section, study, list, rows, trait, markColumns, createLineButton) {
  section.hidden = !rows.length;
  const summary = createSummary(study, list, rows, markColumns, createLineButton);
  section.querySelector(".summary").replaceChildren(summary);
  section.querySelector(".records").replaceChildren(createRecordTable(study, trait, rows));
  section.querySelector(".omitted").hidden = !rows.some(
    (row) => row >= trait.detailedRowCount && !study.checkRows.includes(row),
  );
}

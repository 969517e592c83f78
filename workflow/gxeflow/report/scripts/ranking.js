// Ranks the lines under any criteria, as selection/index.py, limits.py and ranks.py do.
//
// Criteria are the keys `trait`, `index`, `lower_is_better` and `limits` of the config's `ranking`,
// with Maps for its mappings. A column has `key`, `title`, `kind`, `group` and `getValue(row)`.

const LEADING_KEYS = [
  ...["line", "rank", "status", "genomic", "vs_checks", "sd", "reliability", "chance_top"],
  ...["culled", "lower", "upper", "high_pressure"],
];
const SHARED_KEYS = /^(parent[12]|relationship_source|(first|last)_year)$/;
const MERIT_RESOLUTION = 1e-11; // lines with identical genotypes tie

const sumValues = (values) => values.reduce((total, value) => total + value, 0);
export const computeMean = (values) => sumValues(values) / values.length;

function defineColumn(key, title, getValue, properties = {}) {
  return { key, title, getValue, kind: "number", decimalCount: 2, group: "main", ...properties };
}

/** Return the study from the JSON of report/list_data.py. */
export function parseStudy(data) {
  const parseColumns = (columns, defaults = new Map()) =>
    new Map(
      columns.map(({ values = [], ...column }) => {
        const getValue = (row) => values[row] ?? (column.kind === "number" ? Number.NaN : null);
        const source = column.isShared ? defaults.get(column.key) : { getValue };
        return [column.key, { ...column, getValue: source.getValue }];
      }),
    );
  const firstColumns = parseColumns(data.traits[0].columns);
  const traits = data.traits.map((trait) => ({
    ...trait,
    columns: parseColumns(trait.columns, firstColumns),
    checkValues: new Map(trait.checkValues),
    uninformedRows: new Set(trait.uninformedRows),
  }));
  const { index, limits } = data.criteria;
  return {
    ...data,
    traits: new Map(traits.map((trait) => [trait.name, trait])),
    indexColumns: parseColumns(data.indexColumns),
    criteria: { ...data.criteria, index: new Map(index), limits: new Map(limits) },
  };
}

/** Return the weight of each trait that `criteria` rank by. */
export function getWeights(criteria) {
  return criteria.index.size ? criteria.index : new Map([[criteria.trait, 1]]);
}

function haveSameLimits(first, second) {
  const serialise = ({ limits }) =>
    JSON.stringify(
      [...limits].map(([name, b]) => [name, b.min, b.max, b.pressure === "high"]).sort(),
    );
  return serialise(first) === serialise(second);
}

function haveSameDirections(first, second, names) {
  const isLower = (criteria, name) => criteria.lower_is_better.includes(name);
  return [...names].every((name) => isLower(first, name) === isLower(second, name));
}

export function haveSameWeights(first, second) {
  const serialise = (criteria) =>
    JSON.stringify([...getWeights(criteria)].filter(([, weight]) => weight > 0).sort());
  return serialise(first) === serialise(second);
}

/** Whether both criteria give the same list. */
export function areEquivalent(first, second) {
  return (
    haveSameWeights(first, second) &&
    haveSameLimits(first, second) &&
    haveSameDirections(first, second, getWeights(first).keys())
  );
}

/** Return the columns `culled` and `unchecked_TRAIT`. */
function buildLimitColumns(study, limits) {
  const tests = [...limits].map(([name, bounds]) => {
    const isHigh = bounds.pressure === "high";
    const { getValue } = study.traits.get(name).columns.get(isHigh ? "high_pressure" : "genomic");
    const suffix = isHigh ? " under high pressure" : "";
    return (row) =>
      (getValue(row) < bounds.min && `${name} under ${bounds.min}${suffix}`) ||
      (getValue(row) > bounds.max && `${name} over ${bounds.max}${suffix}`);
  });
  const getReasons = (row) =>
    tests
      .map((test) => test(row))
      .filter(Boolean)
      .join("; ");
  const flags = [...limits.keys()].map((name) => {
    const { uninformedRows } = study.traits.get(name);
    const group = uninformedRows.size ? "main" : "more";
    const isUnchecked = (row) => uninformedRows.has(row);
    return defineColumn(`unchecked_${name}`, `unchecked ${name}`, isUnchecked, {
      kind: "flag",
      group,
    });
  });
  return limits.size
    ? [defineColumn("culled", "culled", getReasons, { kind: "text" }), ...flags]
    : [];
}

/** Return the columns of an index, and the checks' values in it. */
function buildIndexColumns(study, criteria) {
  const terms = [...criteria.index].map(([name, weight]) => {
    const trait = study.traits.get(name);
    const sign = criteria.lower_is_better.includes(name) ? -1 : 1;
    const read = (key, row) => trait.columns.get(key)?.getValue(row) ?? Number.NaN;
    return { trait, read, weight: (sign * weight) / trait.sd };
  });
  const sumTerms = (compute) => sumValues(terms.map(compute));
  const firstColumns = [...terms[0].trait.columns.values()];
  const valueColumns = firstColumns
    .filter(({ key }) => terms.every(({ trait }) => trait.columns.get(key)?.testedMean != null))
    .map(({ key, title, group }) => {
      const getValue = (row) =>
        sumTerms((t) => t.weight * (t.read(key, row) - t.trait.columns.get(key).testedMean));
      return defineColumn(key, key === "genomic" ? "index" : title, getValue, { group });
    });
  const computeVariance = (key, row) =>
    sumTerms((t) => (t.weight * t.read(t.trait.columns.has(key) ? key : "sd", row)) ** 2);
  const computeReliability = (row) => {
    const geneticVariance = sumTerms(
      (t) => (t.weight * t.read("sd", row)) ** 2 / (1 - t.read("reliability", row)),
    );
    return Math.max(1 - computeVariance("sd", row) / geneticVariance, 0);
  };
  let errorColumns = [
    defineColumn("sd", "sd", (row) => Math.sqrt(computeVariance("sd", row))),
    defineColumn("reliability", "reliability", computeReliability),
    defineColumn("sd_season", "sd season", (row) => Math.sqrt(computeVariance("sd_season", row))),
  ].filter(({ key }) => terms.some(({ trait }) => trait.columns.has(key)));
  const hasStudyIndex =
    study.criteria.index.size > 0 &&
    haveSameWeights(criteria, study.criteria) &&
    haveSameDirections(criteria, study.criteria, criteria.index.keys());
  // The errors of jointly fitted traits are correlated, by amounts that only the model has.
  if (hasStudyIndex) errorColumns = [...study.indexColumns.values()];
  else if (study.hasJointErrors) errorColumns = [];
  const countRecords = (row) => Math.max(...terms.map((t) => t.read("records", row)));
  const getStatus = (row) => {
    const status = terms[0].read("status", row);
    return status !== "check" && countRecords(row) > 0 ? "tested" : status;
  };
  const isFar = (row) => terms.some((t) => t.read("far_from_training", row));
  const computeCheckValue = (name) =>
    sumTerms(
      ({ trait, weight }) =>
        weight *
        ((trait.checkValues.get(name) ?? Number.NaN) - trait.columns.get("genomic").testedMean),
    );
  const columns = [
    ...valueColumns,
    ...errorColumns,
    defineColumn("status", "status", getStatus, { kind: "text" }),
    defineColumn("records", "records", countRecords, { decimalCount: 0 }),
    ...firstColumns.filter(({ key }) => SHARED_KEYS.test(key) || study.infoKeys.includes(key)),
    ...firstColumns
      .filter(({ key }) => key === "far_from_training")
      .map((column) => ({ ...column, getValue: isFar })),
  ];
  const checkNames = [...terms[0].trait.checkValues.keys()];
  return [columns, new Map(checkNames.map((name) => [name, computeCheckValue(name)]))];
}

/** Return `rows` with the ranked ones first, each part best first, and every row's rank or NaN. */
function sortByMerit(study, rows, getMerit, isRanked) {
  const merits = Float64Array.from(study.lines, (_, row) => getMerit(row));
  const scale = merits.reduce((max, merit) => Math.max(max, Math.abs(merit) || 0), 0) || 1;
  const keys = merits.map((merit) => (Number.isNaN(merit) ? -2 : merit / scale) / MERIT_RESOLUTION);
  keys.set(keys.map(Math.round));
  const order = rows.toSorted((a, b) => isRanked[b] - isRanked[a] || keys[b] - keys[a]);
  const ranks = new Float64Array(merits.length).fill(Number.NaN);
  order.forEach((row, position) => {
    if (!isRanked[row] || Number.isNaN(merits[row])) return;
    const previous = order[position - 1];
    ranks[row] = position && keys[previous] === keys[row] ? ranks[previous] : position + 1;
  });
  return { order, ranks };
}

/** Return the list under `criteria`: its `columns`, and its rows in `order`. */
export function buildList(study, criteria) {
  const names = [...getWeights(criteria).keys()];
  const isIndex = criteria.index.size > 0;
  const { columns: traitColumns, checkValues: traitChecks } = study.traits.get(names[0]);
  let [columns, checkValues] = isIndex
    ? buildIndexColumns(study, criteria)
    : [[...traitColumns.values()], traitChecks];
  // That chance needs the errors' correlations, so it holds only among the study's own rivals.
  if (
    !haveSameLimits(criteria, study.criteria) ||
    !haveSameDirections(criteria, study.criteria, names)
  ) {
    columns = columns.filter(({ key }) => key !== "chance_top");
  }
  const value = columns.find(({ key }) => key === "genomic");
  const limitColumns = buildLimitColumns(study, criteria.limits);
  const checks = new Set(study.checks);
  const isRanked = Uint8Array.from(
    study.lines,
    (line, row) => !limitColumns[0]?.getValue(row) || checks.has(line),
  );
  const statusColumns = names.map((name) => study.traits.get(name).columns.get("status"));
  const rows = [...study.lines.keys()].filter((row) => statusColumns.every((c) => c.getValue(row)));
  const sign = !isIndex && criteria.lower_is_better.includes(names[0]) ? -1 : 1;
  const rankBy = (column) =>
    sortByMerit(study, rows, (row) => sign * column.getValue(row), isRanked);
  const defineRank = (key, title, ranks) =>
    defineColumn(key, title, (row) => ranks[row], { decimalCount: 0, isRank: true });
  const { order, ranks } = rankBy(value);
  const defineDifference = (key, title, checkValue, group) =>
    defineColumn(key, title, (row) => value.getValue(row) - checkValue, {
      decimalCount: value.decimalCount,
      group,
    });
  const checkMean = computeMean([...checkValues.values()].filter(Number.isFinite));
  const otherTraits = [...study.traits.values()].filter(({ name }) => isIndex || name !== names[0]);
  const allColumns = [
    defineColumn("line", "line", (row) => study.lines[row], { kind: "text" }),
    defineRank("rank", "rank", ranks),
    ...(checkValues.size ? [defineDifference("vs_checks", "vs checks", checkMean, "main")] : []),
    ...otherTraits.map(({ name, columns: columnsByKey }) => ({
      ...columnsByKey.get("genomic"),
      key: `genomic_${name}`,
    })),
    ...limitColumns,
    ...columns.flatMap((column) => {
      const name = column.key.match(/^target_(.*)/s)?.[1];
      return name
        ? [column, defineRank(`rank_${name}`, `rank, ${name}`, rankBy(column).ranks)]
        : [column];
    }),
    ...[...checkValues].map(([name, checkValue]) =>
      defineDifference(`vs_${name}`, `vs ${name}`, checkValue, "more"),
    ),
  ];
  const getPosition = ({ key }) => (LEADING_KEYS.includes(key) ? LEADING_KEYS.indexOf(key) : 99);
  const getColumn = (key) => allColumns.find((column) => column.key === key);
  return {
    criteria,
    columns: allColumns.toSorted((a, b) => getPosition(a) - getPosition(b)),
    getColumn,
    order,
    sign,
    topRows: order
      .filter((row) => ranks[row] > 0 && !limitColumns[0]?.getValue(row))
      .slice(0, study.topCount),
  };
}

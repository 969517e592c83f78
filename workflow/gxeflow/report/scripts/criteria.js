// The form of weights and limits, and the text that describes them.
import { createElement, createTable, formatNumber } from "gxeflow/dom.js";
import { computeMean, getWeights, haveSameWeights } from "gxeflow/ranking.js";

/** Return the keys of the config's `ranking` that reproduce `criteria`, as YAML. */
export function formatConfig(study, criteria) {
  // JSON's strings are YAML's too. YAML reads 1e-7 as a number only with a decimal point.
  const formatValue = (value) => JSON.stringify(value).replace(/^(-?\d+)e/, "$1.0e");
  const formatMapping = (entries, format) =>
    `{${[...entries].map(([key, value]) => `${formatValue(key)}: ${format(value)}`).join(", ")}}`;
  const formatBounds = (bounds) => formatMapping(Object.entries(bounds), formatValue);
  const lines = [
    "ranking:",
    `  trait: ${formatValue(criteria.trait)}`,
    `  index: ${formatMapping(criteria.index, formatValue)}`,
    `  lower_is_better: [${criteria.lower_is_better.map(formatValue).join(", ")}]`,
    `  limits: ${formatMapping(criteria.limits, formatBounds)}`,
  ];
  if (!study.isOneOfSeveral) return lines.join("\n");
  return ["datasets:", `  ${formatValue(study.name)}:`, ...lines.map((line) => `    ${line}`)].join(
    "\n",
  );
}

/** Return the sentences of `describe_criteria` in report/methods.py. */
export function describeCriteria({ name, checks }, { trait, index, lower_is_better, limits }) {
  const formatDirection = (key) => (lower_is_better.includes(key) ? ", lower being better" : "");
  const terms = [...index].map(
    ([key, weight]) => `${key} (weight ${weight}${formatDirection(key)})`,
  );
  const objective = index.size
    ? `an index of predicted values, each in standard deviations of its trait's records: ${terms.join(", ")}`
    : `their predicted values of ${trait}${formatDirection(trait)}`;
  const conditions = [...limits].flatMap(([key, { min, max, pressure }]) =>
    [min != null && `under ${min}`, max != null && `over ${max}`]
      .filter(Boolean)
      .map((bound) => `${key} ${bound}${pressure === "high" ? " under high pressure" : ""}`),
  );
  return [
    `The list of ${name} ordered the lines by ${objective}.`,
    conditions.length && `Lines were culled for a predicted ${conditions.join(", or ")}.`,
    checks.length && `The checks were: ${checks.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** A row of inputs for each trait, with the expected response to selection beside them. */
export class CriteriaForm {
  #study;
  #rows;
  #inputs;
  #storageKey;

  constructor(study, container, onChange) {
    this.#study = study;
    this.#rows = [...study.traits.values()].map((trait) => {
      const createInput = (label, type, properties = {}) =>
        createElement("input", { type, ariaLabel: `${label}: ${trait.name}`, ...properties });
      return {
        trait,
        weight: createInput("weight", "number", { min: 0, step: "any" }),
        isLower: createInput("lower is better", "checkbox"),
        min: createInput("minimum", "number", { step: "any" }),
        max: createInput("maximum", "number", { step: "any" }),
        isHigh: createInput("under high pressure", "checkbox"),
        outputs: [0, 1, 2].map(() => createElement("span")),
      };
    });
    const isBounded = (trait) => trait.columns.has("high_pressure");
    const hasBounded = this.#rows.some(({ trait }) => isBounded(trait));
    const headings = [
      ...["trait", "weight", "lower is better", "minimum", "maximum"],
      ...(hasBounded ? ["limit under high pressure"] : []),
      ...["tested lines' mean", "best lines' mean", "response"],
    ];
    const cells = this.#rows.map(({ trait, weight, isLower, min, max, isHigh, outputs }) => [
      ...[trait.name, weight, isLower, min, max],
      ...(hasBounded ? [isBounded(trait) ? isHigh : ""] : []),
      ...outputs,
    ]);
    container.append(
      createTable(
        headings,
        cells,
        [3, 2, 1].map((n) => headings.length - n),
      ),
    );
    this.#inputs = [...container.querySelectorAll("input")];
    // The tab keeps the inputs through a reload, but not for a study with other settings.
    this.#storageKey = [
      study.storageKey,
      ...study.traits.keys(),
      formatConfig(study, study.criteria),
    ].join();
    this.#showStudyCriteria();
    JSON.parse(sessionStorage.getItem(this.#storageKey))?.forEach((state, index) => {
      Object.assign(this.#inputs[index], state);
    });
    container.oninput = () => {
      const states = this.#inputs.map(({ value, checked }) => ({ value, checked }));
      sessionStorage.setItem(this.#storageKey, JSON.stringify(states));
      onChange();
    };
  }

  resetInputs() {
    sessionStorage.removeItem(this.#storageKey);
    this.#showStudyCriteria();
  }

  #showStudyCriteria() {
    const { criteria } = this.#study;
    for (const { trait, weight, isLower, min, max, isHigh } of this.#rows) {
      const bounds = criteria.limits.get(trait.name) ?? {};
      weight.value = getWeights(criteria).get(trait.name) ?? 0;
      isLower.checked = criteria.lower_is_better.includes(trait.name);
      [min.value, max.value] = [bounds.min ?? "", bounds.max ?? ""];
      isHigh.checked = bounds.pressure === "high";
    }
  }

  /** Return the criteria in the form, or throw a RangeError that names what is wrong with them. */
  readCriteria() {
    const criteria = { ...this.#study.criteria, index: new Map(), limits: new Map() };
    criteria.lower_is_better = this.#rows.filter((r) => r.isLower.checked).map((r) => r.trait.name);
    // By name, as a run orders them.
    const rows = this.#rows.toSorted((a, b) => (a.trait.name < b.trait.name ? -1 : 1));
    for (const { trait, weight, isLower, min, max, isHigh } of rows) {
      if (weight.valueAsNumber < 0) {
        throw new RangeError(
          `The weight of ${trait.name} is negative. Tick “lower is better” instead.`,
        );
      }
      if (weight.valueAsNumber > 0) criteria.index.set(trait.name, weight.valueAsNumber);
      const entries = Object.entries({ min: min.valueAsNumber, max: max.valueAsNumber });
      const bounds = Object.fromEntries(entries.filter(([, bound]) => Number.isFinite(bound)));
      if (bounds.min > bounds.max)
        throw new RangeError(`The minimum of ${trait.name} is above its maximum.`);
      // The page has the values in only the environment that the study took as the worst.
      const isOneSided = "min" in bounds !== "max" in bounds;
      const isHighWorse = isLower.checked || (isOneSided ? "max" in bounds : trait.isHighWorse);
      isHigh.disabled = isHighWorse !== trait.isHighWorse;
      isHigh.checked &&= !isHigh.disabled;
      if (Object.keys(bounds).length) {
        criteria.limits.set(trait.name, isHigh.checked ? { ...bounds, pressure: "high" } : bounds);
      }
    }
    if (!criteria.index.size) throw new RangeError("Give at least one trait a weight above zero.");
    const { trait, index } = this.#study.criteria;
    if (haveSameWeights(criteria, this.#study.criteria)) return { ...criteria, trait, index };
    if (criteria.index.size > 1) return criteria;
    return { ...criteria, trait: [...criteria.index.keys()][0], index: new Map() };
  }

  /** Show what choosing the best lines of `list` is expected to do to each trait. */
  showResponses(list) {
    for (const { trait, isLower, outputs } of this.#rows) {
      const { getValue, testedMean, decimalCount } = trait.columns.get("genomic");
      const topMean = computeMean(list.topRows.map(getValue).filter(Number.isFinite));
      const response = formatNumber(topMean - testedMean, decimalCount, true);
      const hasDirection = isLower.checked || getWeights(list.criteria).get(trait.name) > 0;
      const isUnfavourable = hasDirection && response.startsWith(isLower.checked ? "+" : "-");
      outputs[0].textContent = formatNumber(testedMean, decimalCount);
      outputs[1].textContent = formatNumber(topMean, decimalCount);
      outputs[2].textContent = `${isUnfavourable ? "unfavourable: " : ""}${response}`;
      outputs[2].className = isUnfavourable ? "unfavourable" : "";
    }
  }
}

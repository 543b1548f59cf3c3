// The what-if sliders. The mixture is worked out here; the dashboard also asks for the composite.

const LIVE = "live" in document.body.dataset;
const rounded = (value, digits) => value.toLocaleString("en", { maximumSignificantDigits: digits });
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const quoted = (word) => (/^[\w.=+:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function densityOf(thresholds, above) {
  return thresholds.slice(1).map((end, place) => ({
    value: (end + thresholds[place]) / 2,
    probability: above[place] - above[place + 1],
  }));
}

function figureOf(answer, name, place) {
  if (!answer) return "";
  const share = name === "tail" ? answer.above[place] : (answer[name] ?? NaN) / answer.variance;
  const value = { mean: answer.mean, sd: Math.sqrt(answer.variance ?? NaN) }[name];
  if (value !== undefined) return Number.isFinite(value) ? rounded(value, 4) : "";
  if (!Number.isFinite(share)) return "";
  if (name !== "tail") return `${Math.round(100 * share)}%`;
  return share < 1e-6 ? "<0.0001%" : `${rounded(100 * share, 3)}%`;
}

class Sliders {
  constructor(article, payload) {
    Object.assign(this, { article, payload, panel: article.querySelector(".what-if") });
    this.inputs = [...this.panel.querySelectorAll("[data-kind]")];
    this.threshold = this.panel.querySelector(".threshold input");
    this.panel.addEventListener("input", ({ target }) => this.move(target));
    this.panel.querySelector(".reset").addEventListener("click", () => this.reset());
  }

  async show(series) {
    const { mixer } = await this.payload;
    const [task] = rowsOf(mixer.tasks, "series", series);
    this.panel.querySelector(".bench").hidden = !task;
    this.panel.querySelector(".absent").hidden = !!task;
    this.stored = rowsOf(mixer.priors);
    if (!task) return;
    if (series !== this.task?.series) {
      Object.assign(this, { task, composite: task, members: rowsOf(mixer.members, "series", series) });
      this.threshold.max = task.thresholds.length - 2;
      this.threshold.value = task.above.findLastIndex((chance) => chance >= 0.1);
      const when = task.time === null ? "" : String(task.time).replace("T", " ").slice(0, 16);
      this.panel.querySelector(".task").textContent = [series, when].filter(Boolean).join(", ");
    }
    await (this.priors ? this.update(true) : this.reset());
  }

  reset() {
    this.priors = { model: new Map(), scenario: new Map() };
    for (const { kind, name, prior } of this.stored) this.priors[kind].set(name, prior);
    for (const input of this.inputs) input.value = input.defaultValue;
    this.composite = this.task;
    return this.update(true);
  }

  // Scenario probabilities add up to 1, so the others make room in proportion. A model's slider
  // starts in the middle and scales its prior, which gives it room both ways among any number.
  move(input) {
    const { kind, name } = input.dataset;
    if (kind === "scenario") {
      const others = [...this.priors.scenario].filter(([other]) => other !== name);
      const held = sum(others, ([, prior]) => prior);
      for (const [other, prior] of others) {
        const share = held > 0 ? prior / held : 1 / others.length;
        this.priors.scenario.set(other, +(share * (1 - input.value)).toPrecision(4));
      }
    }
    if (kind === "scenario") this.priors.scenario.set(name, +input.value);
    if (kind === "model") {
      const { prior } = this.stored.find((row) => row.kind === kind && row.name === name);
      const factor = (input.value / (1 - input.value)) ** 2;
      this.priors.model.set(name, factor === 1 ? prior : +(prior * factor).toPrecision(3));
    }
    return this.update(!!kind);
  }

  // One changed scenario prior changes what the unset ones get, so all of them are then named.
  get changed() {
    const moved = this.stored.filter(({ kind, name, prior }) => this.priors[kind].get(name) !== prior);
    const all = moved.some(({ kind }) => kind === "scenario");
    const named = this.stored.filter((row) => moved.includes(row) || (all && row.kind === "scenario"));
    return named.map(({ kind, name }) => [name, this.priors[kind].get(name)]);
  }

  async update(priorsMoved) {
    const place = +this.threshold.value;
    const answers = { mixture: mixture(this.members, this.priors), composite: this.composite };
    this.showShares();
    this.showFigures(answers, place);
    if (LIVE && priorsMoved) this.ask();
    const { thresholds } = this.task;
    const curve = (answer) => densityOf(thresholds, answer?.above ?? thresholds.map(() => 0));
    const view = embedded.get(this.panel.querySelector(".plot"))?.view;
    view?.data("composite", curve(answers.composite)).data("_mixture", curve(answers.mixture));
    await view?.data("_tail", curve(answers.mixture).slice(place)).runAsync();
  }

  showShares() {
    for (const input of this.inputs) {
      const { kind, name } = input.dataset;
      const present = new Set(this.members.map((member) => member[kind]));
      const prior = (each) => this.priors[kind].get(each) ?? 0;
      const share = prior(name) / sum([...present], prior);
      if (kind === "scenario") input.value = prior(name);
      input.parentElement.hidden = !present.has(name);
      input.nextElementSibling.value = input.ariaValueText = percent(share || 0);
    }
  }

  showFigures(answers, place) {
    const { thresholds, horizon, where } = this.task;
    const edge = (this.threshold.ariaValueText = thresholds[place]);
    for (const row of this.panel.querySelectorAll("[data-figure]")) {
      if (row.dataset.figure === "tail") row.cells[0].textContent = `Chance above ${rounded(edge, 15)}`;
      for (const [name, answer] of Object.entries(answers)) {
        row.querySelector(`.${name}`).textContent = figureOf(answer, row.dataset.figure, place);
      }
    }
    const { target, origin } = this.article.dataset;
    this.panel.querySelector(".command").textContent = [
      ...["prequent", "ask", "--target", target, "--origin", origin, "--above", `${edge}`],
      ...(horizon === null ? [] : ["--horizon", `${horizon}`]),
      ...Object.entries(JSON.parse(where)).flatMap((pair) => ["--where", pair.join("=")]),
      ...this.changed.flatMap((pair) => ["--prior", pair.join("=")]),
    ].map(quoted).join(" ");
  }

  // One request at a time, always for the newest position of the sliders.
  async ask() {
    this.wanted = { task: this.task, priors: this.changed };
    const table = this.panel.querySelector("table");
    if (table.classList.contains("waiting")) return;
    table.classList.add("waiting");
    for (let asked; asked !== this.wanted; ) {
      asked = this.wanted;
      const answer = asked.priors.length ? await this.fetch(asked) : asked.task;
      if (asked.task === this.task) this.composite = answer;
      await this.update(false);
    }
    table.classList.remove("waiting");
  }

  async fetch({ task, priors }) {
    if (!mixture(this.members, this.priors)) return null;
    const query = new URLSearchParams({ ...this.article.dataset, series: task.series });
    if (task.horizon !== null) query.set("horizon", task.horizon);
    query.set("priors", JSON.stringify(Object.fromEntries(priors)));
    for (const threshold of task.thresholds) query.append("above", threshold);
    const url = new URL(`dashboard/what-if?${query}`, location.origin + location.pathname);
    const response = await fetch(url).catch(() => null);
    return response?.ok ? response.json() : null;
  }
}

// Keeps the page in step with its address, so that any view of it can be shared.

const PAPER = 900;
const MOST_PRINTED = 30;
const articles = [...document.querySelectorAll("article")];
const once = (make, made = new Map()) => (key) => made.get(key) ?? made.set(key, make(key)).get(key);
const payloadOf = once(unpack);
const slidersOf = once((article) => new Sliders(article, payloadOf(article)));
const pickerOf = (article, name) => article.querySelector(`[data-pick="${name}"]`);
const address = () => new URLSearchParams(location.hash.slice(1));
let drawing = Promise.resolve();
let turn = 0;

// A page holds only the larger series. The dashboard goes back to the service for another.
async function fetchSeries(article) {
  const chosen = pickerOf(article, "series")?.value;
  const { series, mixer } = await payloadOf(article);
  const url = new URL(location);
  const held = (mixer?.tasks.series ?? series).includes(chosen);
  if (!LIVE || chosen === undefined || held || url.searchParams.get("series") === chosen) return false;
  url.searchParams.set("series", chosen);
  location.replace(url);
  return true;
}

// The target on show goes first. The others follow, so that they are there to be printed.
async function drawAll(own) {
  const shown = document.querySelector(".shown");
  if (await fetchSeries(shown)) return;
  for (const article of [shown, ...articles.slice(0, MOST_PRINTED).filter((each) => each !== shown)]) {
    const { charts, theme } = await payloadOf(article);
    for (const figure of article.querySelectorAll("[data-chart]")) {
      if (own !== turn) return;
      const chart = charts[figure.dataset.chart];
      const choice = chart.follows && pickerOf(article, chart.follows).value;
      // A hidden target has no width of its own. It is drawn to suit paper.
      const half = figure.closest(".grid, .what-if") && !figure.matches(".grid > :last-child:nth-child(odd)");
      const width = figure.clientWidth || (half ? PAPER / 2 : PAPER);
      const state = JSON.stringify([choice, width]);
      if (figure.dataset.drawn === state) continue;
      await draw(figure.querySelector(".plot"), chart, theme, choice, width);
      if (figure.closest(".what-if")) await slidersOf(article).show(choice);
      figure.dataset.drawn = state;
      await new Promise((resume) => setTimeout(resume));
    }
  }
  document.body.ariaBusy = "false";
}

function redraw() {
  const own = ++turn;
  document.body.ariaBusy = "true";
  drawing = drawing.then(() => drawAll(own)).catch(console.error);
}

function follow() {
  const wanted = address();
  const shown = articles.find((each) => each.dataset.target === wanted.get("target")) ?? articles[0];
  const tabs = document.querySelectorAll("nav.targets a[href^='#']");
  articles.forEach((article, place) => {
    article.classList.toggle("shown", article === shown);
    if (tabs[place]) tabs[place].ariaCurrent = article === shown ? "page" : null;
  });
  for (const picker of shown.querySelectorAll("[data-pick]")) {
    const options = [...picker.options];
    const chosen = options.find((option) => option.value === wanted.get(picker.dataset.pick));
    (chosen ?? options.find((option) => option.defaultSelected) ?? options[0]).selected = true;
  }
  // A step in time keeps the series and the model.
  for (const step of document.querySelectorAll(".rounds a")) step.hash = location.hash;
  document.querySelector(".rounds")?.setAttribute("action", location.hash);
  for (const line of shown.querySelectorAll("[data-only]")) {
    line.hidden = line.dataset.only !== pickerOf(shown, "model").value;
  }
  redraw();
}

function choose(article, name, value) {
  const wanted = address();
  wanted.set("target", article.dataset.target);
  wanted.set(name, value);
  location.hash = wanted;
}

async function press(button) {
  const article = button.closest("article");
  if (button.dataset.download) {
    const name = button.dataset.download;
    download(name, (await payloadOf(article)).charts[name].tables);
  } else if (button.dataset.model) {
    choose(article, "model", button.dataset.model);
    article.querySelector("[data-part=model]")?.scrollIntoView();
    pickerOf(article, "model")?.focus({ preventScroll: true });
  } else if (button.matches(".more")) {
    button.parentElement.querySelector(".folded").classList.remove("folded");
    button.remove();
  } else if (button.closest(".board thead")) {
    sortBy(button.parentElement);
  }
}

if (articles.length) {
  addEventListener("hashchange", follow);
  addEventListener("resize", redraw);
  addEventListener("click", ({ target }) => target.matches?.("article button") && press(target));
  addEventListener("change", ({ target }) => {
    if (target.dataset.pick) choose(target.closest("article"), target.dataset.pick, target.value);
    else if (target.closest(".rounds")) target.form.requestSubmit();
  });
  follow();
}

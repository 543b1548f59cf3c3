// Draws a chart's Vega-Lite to the width of its place in the page.

const embedded = new WeakMap();

// Vega-Lite warns about a height in steps when the width is fitted, so the steps are counted here.
function heightOf({ height, layer }, rows) {
  if (!height.step) return height;
  return height.step * new Set(rows.map((row) => row[layer[0].encoding.y.field])).size;
}

async function draw(plot, chart, theme, choice, width) {
  const datasets = Object.fromEntries(
    Object.entries(chart.tables).map(([name, table]) => [name, rowsOf(table, chart.follows, choice)]),
  );
  const [first] = Object.keys(datasets);
  const stage = document.createElement("div");
  let result;
  if (datasets[first].length) {
    const legend = { ...theme.legend, columns: Math.max(2, Math.floor(width / 200)) };
    legend.labelLimit = Math.min(legend.labelLimit, width / legend.columns - 45);
    const axis = { ...theme.axis, labelLimit: Math.min(theme.axis.labelLimit * 1.4, width * 0.42) };
    const spec = {
      ...chart.spec,
      width,
      height: heightOf(chart.spec, datasets[first]),
      layer: chart.spec.layer.filter((each) => datasets[each.data?.name]?.length !== 0),
      datasets,
      data: { name: first },
      autosize: { type: "fit-x", contains: "padding" },
      padding: { top: 6, bottom: 2, left: 0, right: 4 },
      background: null,
      config: { ...theme, axis, legend, aria: false },
    };
    // With `ast`, expressions are interpreted, so the page needs no permission to evaluate code.
    const options = { mode: "vega-lite", renderer: "svg", actions: false, ast: true, defaultStyle: false };
    result = await vegaEmbed(stage, spec, options);
  } else {
    stage.textContent = "This chart has nothing to show for that choice.";
  }
  embedded.get(plot)?.finalize();
  embedded.set(plot, result);
  plot.replaceChildren(stage);
}

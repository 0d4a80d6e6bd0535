const style = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12 },
  margin: { l: 8, r: 16, t: 8, b: 8 },
  paper_bgcolor: "transparent",
  plot_bgcolor: "transparent",
  showlegend: false,
  dragmode: false,
  hovermode: "closest",
  hoverlabel: { bgcolor: "#1c2430", bordercolor: "#586374", font: { color: "#fff" }, align: "left" },
  xaxis: { automargin: true, zeroline: false, fixedrange: true },
  yaxis: { automargin: true, zeroline: false, fixedrange: true },
};

for (const source of document.querySelectorAll("figure script")) {
  const [traces, layout] = JSON.parse(source.textContent);
  const chart = source.previousElementSibling;
  // With a viewBox, a chart scales to the paper's width when it is printed.
  const makeScalable = () => {
    const svg = chart.querySelector(".main-svg");
    const box = `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`;
    for (const layer of chart.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", box);
  };
  const options = { displayModeBar: false, responsive: true, typesetMath: false };
  Plotly.newPlot(chart, traces, { ...layout, template: { layout: style } }, options).then(() => {
    makeScalable();
    chart.on("plotly_afterplot", makeScalable);
  });
}

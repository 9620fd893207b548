// The entry point.

function renderLibraryCharts({ success, inUse, released }) {
  if (inUse.length < 2 || !success.length) return;
  const maxSize = Math.max(1, ...[...inUse, ...released].map(([, size]) => size));
  const step = 2 * 10 ** Math.max(Math.floor(Math.log10(maxSize / 2)), 0);
  const sizeChart = renderTimeChart({
    title: "Skills",
    series: { "in use": inUse, "in the release": released },
    maxValue: step * Math.ceil(maxSize / step),
    formatValue: formatNumber,
  });
  const successChart = renderTimeChart({ title: SUCCESS_TITLE, series: { "all tasks": success } });
  populateElement(findElement("#library .columns"), {}, [sizeChart, successChart]);
  findElement("#library").hidden = false;
}

initializeTable();
initializeCostChart();
renderLibraryCharts(data.library);
initializeNavigation();

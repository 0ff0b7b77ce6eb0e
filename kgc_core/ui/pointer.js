// Makes a click or a tap on a chart select the point that is under it.
//
// Plotly selects the point that was hovered last. A finger hovers nothing, and neither does a
// mouse that rests while a chart is drawn anew.
if (!window.chartsFollowThePointer) {
  window.chartsFollowThePointer = true;
  const inChart = event => event.target.closest?.('[class*="st-key-chart-"] .draglayer');

  // Kept from Plotly, a swipe scrolls the page, and the browser turns a tap into a mouse click.
  document.addEventListener("touchstart", event => {
    if (inChart(event)) event.stopPropagation();
  }, {capture: true, passive: true});

  document.addEventListener("mousedown", event => {
    if (inChart(event)) event.target.dispatchEvent(new MouseEvent("mousemove", event));
  }, {capture: true});
}

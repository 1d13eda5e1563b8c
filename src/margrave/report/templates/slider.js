// The threshold slider. Each of its stops has exact counts, so nothing is interpolated.
const slider = document.getElementById("slider");

function showThreshold(curves) {
  const stop = slider.valueAsNumber;
  const [tp, fp] = [curves.tp[stop], curves.fp[stop]];
  const [positives, negatives] = [curves.tp[0], curves.fp[0]];
  const counts = { tp, fp, fn: positives - tp, tn: negatives - fp };
  const shares = {
    recall: tp / positives,
    precision: tp / (tp + fp),
    accuracy: (tp + counts.tn) / (positives + negatives),
    flagged: (tp + fp) / (positives + negatives),
  };
  const write = (id, text) => (document.getElementById(id).textContent = text);
  for (const [id, count] of Object.entries(counts)) {
    write(id, count.toLocaleString("en", count < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }));
  }
  for (const [id, share] of Object.entries(shares)) write(id, percent(share));
  write("threshold", Number(curves.thresholds[stop].toPrecision(4)));
  slider.setAttribute("aria-valuetext", document.getElementById("threshold").textContent);
  document.getElementById("reset").disabled = curves.thresholds[stop] === curves.chosen;
  moveDots({ ...shares, falseRate: fp / negatives });
}

function percent(share) {
  if (Number.isNaN(share)) return "–";
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

function moveDots(shares) {
  for (const figure of document.querySelectorAll("figure[data-x]")) {
    const svg = figure.querySelector("svg");
    const dot = svg.querySelector(".dot") ?? svg.appendChild(document.createElementNS(svg.namespaceURI, "circle"));
    const area = svg.querySelector("#plot-area").getBBox();
    const [x, y] = [shares[figure.dataset.x], shares[figure.dataset.y]];
    dot.setAttribute("class", "dot");
    dot.setAttribute("r", Number.isNaN(y) ? 0 : 4.5);
    dot.setAttribute("cx", area.x + x * area.width);
    dot.setAttribute("cy", area.y + (1 - (y || 0)) * area.height);
  }
}

if (slider) {
  const curves = JSON.parse(slider.dataset.curves);
  const reset = () => {
    slider.value = curves.thresholds.indexOf(curves.chosen);
    showThreshold(curves);
  };
  slider.addEventListener("input", () => showThreshold(curves));
  document.getElementById("reset").addEventListener("click", reset);
  slider.parentElement.hidden = false;
  reset();
}

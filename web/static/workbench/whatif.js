// Asks for a prediction whenever a control moves. The address holds the change.
import { ask } from "./api.js";
import { find, showState } from "./dom.js";
import { oneAtATime } from "./timeline/latest.js";

const FACTORS = ["1", "1.1", "1.25", "1.5", "2", "3", "5", "10", "inf"];
const form = find("#change", HTMLFormElement);
const prediction = find("#prediction", HTMLElement);
const inputs = [...form.querySelectorAll("input")];
const [sliders, switches] = ["range", "checkbox"].map((type) => inputs.filter((input) => input.type === type));

/** @type {(slider: HTMLInputElement, factor: string) => string} */
const speedup = (slider, factor) => `${slider.dataset.pattern}=${factor}`;

function change() {
  const moved = sliders.filter((slider) => slider.valueAsNumber > 0);
  return new URLSearchParams([
    ...moved.map((slider) => ["speedup", speedup(slider, FACTORS[slider.valueAsNumber])]),
    ...switches.filter(({ checked }) => checked).map(({ name }) => [name, "true"]),
  ]).toString();
}

const predict = oneAtATime(async () => {
  const query = change();
  history.replaceState(null, "", query ? `whatif?${query}` : "whatif");
  prediction.ariaBusy = "true";
  try {
    // The server has escaped every name in it, as in the report.
    const section = await (await ask(`whatif?${query}`, {})).text();
    prediction.replaceChildren(...new DOMParser().parseFromString(section, "text/html").body.children);
  } catch (error) {
    showState(prediction, "error", error instanceof Error ? error.message : String(error), predict);
  }
  prediction.ariaBusy = String(query !== change());
});

function update() {
  for (const slider of sliders) {
    const factor = FACTORS[slider.valueAsNumber];
    slider.ariaValueText = { 1: "as recorded", inf: "takes no time" }[factor] ?? `${factor} times as fast`;
    slider.nextElementSibling?.replaceChildren(slider.ariaValueText);
  }
  predict();
}

/** @param {URLSearchParams} params */
function restore(params) {
  for (const slider of sliders) {
    const place = FACTORS.findIndex((factor) => params.getAll("speedup").includes(speedup(slider, factor)));
    Object.assign(slider, { max: FACTORS.length - 1, value: Math.max(place, 0) });
  }
  for (const input of switches) input.checked = params.has(input.name);
  update();
}

showState(prediction, "loading", "Replaying the run…");
form.oninput = update;
find("#reset", HTMLElement).onclick = () => restore(new URLSearchParams());
restore(new URLSearchParams(location.search));

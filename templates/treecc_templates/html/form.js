// The form. The compiled model routes the record; this only shows where it went.

const HINTS = { number: "number", date: "YYYY-MM-DD", timestamp: "YYYY-MM-DD HH:MM" };
const PROBABILITIES_SHOWN = 5;

function addField(field, index) {
  const input = element("input");
  input.placeholder = HINTS[field.kind] ?? "type or choose";
  byId("fields").append(element("label", "", element("span", "", field.label), input));
  if (field.suggestions.length) {
    const options = field.suggestions.map((text) => new Option("", text));
    byId("fields").appendChild(element("datalist", "", ...options)).id = `values-${index}`;
    input.setAttribute("list", `values-${index}`);
  }
  return input;
}

function typedValue(field, text) {
  // The picture writes 1.5, so that is one and a half even if the training file wrote 1,5.
  if (field.localNumbers && field.kind === "number" && /^-?\d*\.\d+$/.test(text)) return Number(text);
  return new Map(field.spellings).get(text) ?? text;
}

function showAnswer(prediction, probabilities = "", isError = false) {
  byId("answer").classList.toggle("error", isError);
  byId("prediction").textContent = prediction;
  byId("probabilities").textContent = probabilities;
}

function showPrediction(model, row) {
  const prediction = model.predict(row);
  if (!data.labels.length) return showAnswer(`${data.target} = ${Number(prediction.toPrecision(10))}`);
  const byLabel = model.predictProba(row);
  const mix = model.LABELS.map((label, index) => ({ text: data.labels[index], share: byLabel[label] }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share)
    .slice(0, PROBABILITIES_SHOWN)
    .map(({ text, share }) => `${text}: ${(100 * share).toFixed(1)}%`);
  showAnswer(`${data.target} = ${data.labels[model.LABELS.indexOf(prediction)]}`, mix.join(" · "));
}

function setUpForm(model, form) {
  const inputs = data.fields.map(addField);
  const run = (event) => {
    event.preventDefault();
    const cells = data.fields.map((field, i) => [field.name, typedValue(field, inputs[i].value)]);
    const row = Object.fromEntries(cells);
    try {
      showPrediction(model, row);
      const { leaf } = model.explain(row);
      reveal(nodeWithId.get(Array.isArray(leaf) ? leaf[data.tree] : leaf));
    } catch (error) {
      showAnswer(error.message, "", true);
      select(root);
      draw();
    }
  };
  form.addEventListener("input", run);
  form.addEventListener("submit", run);
  form.addEventListener("reset", () => (showAnswer(""), reveal(root)));
}

if (globalThis.treeccModel) setUpForm(globalThis.treeccModel, byId("record"));

// Code mode for the list: gets a script from the model, runs it in a worker, and applies what it asks for.
import { request } from "./site.js";
import { FIELDS, addressOf, current, fetchList, show } from "./traces.js";

const DEADLINE_SECONDS = 2;
const LONGEST = { reply: 30_000, field: 200, said: 2000, script: 10_000 };
const [asking, running, editor, outcome, undo, stop] = ["asking", "running", "script", "outcome", "undo", "stop"].map(
  (id) => document.getElementById(id),
);

class ScriptError extends Error {}

/** The clock starts once the worker has loaded. The first thing that it posts after that is its last. */
function inWorker(script, state) {
  if (script.length > LONGEST.script) throw new ScriptError(`A script has at most ${LONGEST.script} characters.`);
  const worker = new Worker("/static/worker.js");
  let timer;
  return new Promise((resolve, reject) => {
    const late = () => reject(new ScriptError(`It was stopped after ${DEADLINE_SECONDS} seconds.`));
    worker.onmessage = () => {
      timer = setTimeout(late, DEADLINE_SECONDS * 1000);
      worker.onmessage = (event) => resolve(event.data);
      worker.postMessage({ script, ...state });
    };
    worker.onerror = (event) => {
      event.preventDefault();
      reject(new Error("The script could not be run. Reload the page, and try again."));
    };
  })
    .finally(() => {
      clearTimeout(timer);
      worker.terminate();
    })
    .then((reply) => checked(reply, state.known.mostSelected));
}

/** A script can rewrite the code that it runs beside, so nothing from the worker is trusted. */
function checked(reply, mostSelected) {
  const need = (holds, message = "Its result is not a state of this page.") => {
    if (!holds) throw new ScriptError(message);
  };
  const isShort = (text) => typeof text === "string" && text.length <= LONGEST.field;
  need(typeof reply === "string");
  need(reply.length <= LONGEST.reply, "Its result is too large.");
  let parsed;
  try {
    parsed = JSON.parse(reply);
  } catch {
    need(false);
  }
  const { error, fields, selected, first, said } = parsed ?? {};
  need(typeof error !== "string", typeof error === "string" && error.slice(0, LONGEST.said));
  need(fields && typeof fields === "object" && Object.keys(fields).every((name) => FIELDS.includes(name)));
  need(Object.values(fields).every(isShort), `A filter has at most ${LONGEST.field} characters.`);
  need(Array.isArray(selected) && selected.every(isShort) && typeof said === "string");
  need(first === null || (Number.isInteger(first) && first >= 0));
  need(selected.length <= mostSelected, `At most ${mostSelected} runs can be selected.`);
  return { fields, selected, first, said: said.slice(0, LONGEST.said).trim() };
}

async function listFor(fields, selected) {
  const list = await fetchList(addressOf(fields, selected));
  if (list.problem) throw new ScriptError(list.problem);
  return list;
}

async function apply(script, signal) {
  const before = current();
  let { fields, selected, first, said } = await inWorker(script, before);
  if (first !== null) {
    const { rows } = (await listFor({ ...fields, only: "" }, [])).known;
    selected = rows.slice(0, first).map((row) => row.id);
    if (first > rows.length) said = `${said}\nThe page has only ${rows.length} to select.`.trim();
  }
  const list = await listFor(fields, selected);
  signal.throwIfAborted();
  const moved = list.url !== addressOf(before.fields, before.selected);
  if (moved) show(list);
  report(said || (moved ? "Done. The filters below show what it set." : "The script changed nothing."));
  undo.hidden = !moved;
}

/** An error can quote a stored run, which the model must not see. This gets one from a page of made-up rows. */
async function errorForModel(script) {
  const row = { id: "0", question: "", status: "ok", model: "", tags: [], flagged: 0, cost: 0, seconds: 1, started: 0 };
  const known = { ...current().known, rows: [row], models: [] };
  return inWorker(script, { fields: {}, selected: [], known }).then(
    () => "It failed on the real page, where a row's model, flagged, cost and seconds can be null.",
    (error) => error.message,
  );
}

async function written(signal, retry = {}) {
  const now = new Date();
  const today = new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const body = new URLSearchParams({ wish: asking.elements.wish.value, today, ...retry });
  const { script, model } = await (await request("/traces/script", { method: "POST", body, signal })).json();
  document.getElementById("author").textContent = `Script, written by ${model}`;
  editor.value = script;
  return script;
}

function report(text, look = "") {
  outcome.textContent = text;
  outcome.className = look;
  undo.hidden = true;
}

let underWay;
function onSubmit(form, work) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    underWay?.abort();
    const { signal } = (underWay = new AbortController());
    stop.hidden = false;
    try {
      await work(signal);
    } catch (error) {
      const words = error instanceof ScriptError ? `The script failed, and nothing was changed. ${error.message}` : error.message;
      if (!signal.aborted) report(words, "notice flagged");
      if (error instanceof ScriptError) editor.closest("details").open = true; // otherwise the rows need the room
    }
    if (!signal.aborted) stop.hidden = true;
  });
}

onSubmit(asking, async (signal) => {
  report("The model is writing a script…", "busy");
  const script = await written(signal);
  try {
    await apply(script, signal);
  } catch (error) {
    if (!(error instanceof ScriptError) || signal.aborted) throw error;
    report("The script failed. The model is trying once more…", "busy");
    await apply(await written(signal, { failed: script, error: await errorForModel(script) }), signal);
  }
});
onSubmit(running, (signal) => {
  report("Running…", "busy");
  return apply(editor.value, signal);
});
stop.addEventListener("click", () => {
  underWay.abort();
  stop.hidden = true;
  report("Stopped. Nothing was changed.");
});
undo.addEventListener("click", () => history.back());
document.addEventListener("listshown", () => outcome.className === "" && report(""));
editor.addEventListener("input", () => (document.getElementById("author").textContent = "Script"));
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) running.requestSubmit();
});
document.getElementById("code-mode").hidden = false;

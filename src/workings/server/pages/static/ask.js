// The Ask page: uploads, sending, and keeping the page in step with the server.
import { fill, request, say } from "./site.js";

const $ = (id) => document.getElementById(id);
const ask = $("ask"), form = $("send"), question = $("question"), button = form.querySelector("button");
const here = ask.dataset.here;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let isRunning = button.disabled, isSending = false, uploads = Promise.resolve();

// A draft belongs to its tab. Storage may be full or turned off, and the page works without it.
const draftKey = () => `draft:${"new" in ask.dataset ? "new" : here}`;
function keepDraft(text) {
  try {
    if (text) sessionStorage.setItem(draftKey(), text);
    else sessionStorage.removeItem(draftKey());
  } catch {}
}
try {
  question.value ||= sessionStorage.getItem(draftKey()) ?? "";
} catch {}
question.addEventListener("input", () => keepDraft(question.value));

function becomeStored() {
  if (!("new" in ask.dataset)) return;
  keepDraft("");
  delete ask.dataset.new;
  keepDraft(question.value);
  question.placeholder = "";
  history.pushState(null, "", here);
  addEventListener("popstate", () => location.pathname !== here && location.reload());
}

function complain(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
}

function setDoing(words, spins = Boolean(words)) {
  if ($("doing").textContent !== words) $("doing").textContent = words;
  $("doing").classList.toggle("busy", spins);
}

/** Adds the parts that are new and drops those that have gone. The others keep their state and focus. */
function arrange(region, parts) {
  const wanted = new Set(parts.map((part) => part.key)), added = [];
  for (const child of [...region.children]) if (!wanted.has(child.dataset.key)) child.remove();
  let next = region.firstElementChild;
  for (const { key, html } of parts) {
    if (next?.dataset.key === key) next = next.nextElementSibling;
    else if (html !== null) {
      const element = document.createElement("div");
      element.dataset.key = key;
      region.insertBefore(element, next);
      fill(element, html);
      added.push(element);
    }
  }
  return added;
}

function show(state) {
  const wasInView = $("doing").getBoundingClientRect().bottom < innerHeight + 40;
  const added = arrange($("turns"), state.regions.turns);
  arrange($("files"), state.regions.files);
  // A click that was meant for the last call must not land on the next one.
  for (const choice of added.flatMap((part) => [...part.querySelectorAll(".decide button")])) {
    choice.disabled = true;
    setTimeout(() => (choice.disabled = false), 700);
  }
  form.elements.after.value = state.after;
  $("prompt").textContent = state.prompt;
  if (state.title) document.title = `${state.title} · workings`;
  button.disabled = isRunning = state.is_running;
  setDoing(state.doing);
  const ended = added.findLast((part) => part.querySelector(".turn"));
  if (ended) $("announce").textContent = ended.querySelector(".answer, .pause, .notice")?.textContent ?? "";
  if (ended && wasInView) ended.scrollIntoView({ block: "start" });
  else if (added.length && wasInView && isRunning) $("doing").scrollIntoView({ block: "nearest" });
}

let isFollowing = false, isStale = false;
/** Fetches what has changed, and goes on while more will come. The server holds each request until then. */
async function follow() {
  isStale = true;
  if (isFollowing) return;
  isFollowing = true;
  for (let seen = -1, isBusy = false; isStale || isBusy; ) {
    isStale = false;
    const have = [...ask.querySelectorAll("[data-key]")].map((part) => part.dataset.key).join();
    try {
      const state = await (await request(`${here}/parts?seen=${seen}&have=${have}`)).json();
      show(state);
      [seen, isBusy] = [state.version, state.is_busy];
      if (isBusy) await pause(isRunning && !document.hidden ? 120 : 1000);
    } catch (error) {
      setDoing(`${error.message} This page keeps trying.`, false);
      isBusy = true;
      await pause(2000);
    }
  }
  isFollowing = false;
}

async function post(sent, submitter) {
  const body = new URLSearchParams(new FormData(sent, submitter));
  // Whichever button sends it, the model is the one that the page shows.
  if (form.elements.model && body.has("after")) body.set("model", form.elements.model.value);
  await request(sent.action, { method: "POST", body });
}

async function send() {
  if (isSending) return;
  if (isRunning) return complain("A question is still being answered. Wait for it, or stop it.");
  isSending = true;
  button.classList.add("busy");
  try {
    if (!(await allUploaded())) throw new Error("Nothing was asked, because a file did not arrive. Add it again, or ask without it.");
    const text = question.value;
    await post(form);
    becomeStored();
    if (question.value === text) keepDraft((question.value = ""));
    complain("");
    $("doing").scrollIntoView({ block: "nearest" });
  } catch (error) {
    complain(error.message);
  }
  isSending = false;
  button.classList.remove("busy");
  follow();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (question.value.trim()) send();
});

// Stop, decide, ask again, and a file's forms. An answer's own forms lead to other pages.
ask.addEventListener("submit", async (event) => {
  const sent = event.target;
  if (!sent.closest("[data-key]") || !sent.getAttribute("action").startsWith(here)) return;
  event.preventDefault();
  if (sent.dataset.sent) return;
  sent.dataset.sent = "yes";
  event.submitter?.classList.add("busy");
  try {
    await post(sent, event.submitter);
    complain("");
    question.focus({ preventScroll: true });
  } catch (error) {
    say(error.message);
  }
  delete sent.dataset.sent;
  event.submitter?.classList.remove("busy");
  follow();
});

let failures = 0;
async function allUploaded() {
  const before = failures;
  for (let awaited; awaited !== uploads; ) await (awaited = uploads);
  return failures === before;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** `fetch` reports no progress, so this is the older way. */
function upload(file) {
  const transfer = new XMLHttpRequest();
  const words = make("span", { className: "quiet" }, "Waiting"), bar = make("progress", { max: 1, value: 0 });
  const cancel = make("button", { className: "plain", type: "button" }, "Cancel");
  const row = make("p", { className: "upload" }, make("b", {}, file.name), words, bar, cancel);
  $("uploads").append(row);
  cancel.onclick = () => {
    row.remove();
    transfer.abort();
  };
  function fail(message) {
    failures += 1;
    bar.remove();
    row.classList.add("notice", "flagged");
    row.role = "alert";
    Object.assign(words, { className: "", textContent: message });
    Object.assign(cancel, { hidden: false, textContent: "Dismiss" });
  }
  const most = Number(ask.dataset.uploadMb);
  if (file.size > most * 2 ** 20) return fail(`It is larger than the limit of ${most} MB.`);
  transfer.upload.onprogress = ({ loaded, total }) => {
    bar.value = loaded / total;
    words.textContent = `Uploading, ${Math.floor(100 * bar.value)}%`;
  };
  transfer.upload.onload = () => {
    words.textContent = "Reading it in a sandbox";
    bar.removeAttribute("value");
    cancel.hidden = true;
    // A long read goes on without this page, so a reload must find its way back.
    setTimeout(() => transfer.readyState < 4 && becomeStored(), 1500);
  };
  transfer.onerror = () => fail("It could not be sent. Check that it is a file and that the server is running.");
  transfer.onload = () => {
    if (transfer.status >= 300) return fail(transfer.response?.message ?? `Status ${transfer.status}.`);
    row.remove();
    becomeStored();
    follow();
  };
  uploads = uploads.then(() => row.isConnected && new Promise((resolve) => {
    const body = new FormData();
    body.append("files", file);
    transfer.onloadend = resolve;
    transfer.open("POST", $("add").action);
    transfer.responseType = "json";
    transfer.send(body);
  }));
}

$("add").addEventListener("change", ({ target }) => {
  for (const file of [...target.files]) upload(file);
  target.value = "";
});
addEventListener("beforeunload", (event) => $("uploads").querySelector("progress[value]") && event.preventDefault());

// Another tab may have moved the conversation on.
const catchUp = () => !document.hidden && !("new" in ask.dataset) && follow();
addEventListener("focus", catchUp);
document.addEventListener("visibilitychange", catchUp);
if ("busy" in ask.dataset) follow();
[...$("turns").querySelectorAll(".asked")].slice(1).at(-1)?.scrollIntoView({ block: "start" });

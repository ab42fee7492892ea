// The list of traces. Its whole state is in the address, so Back undoes any change and a link shares it.
import { fill, request, say } from "./site.js";

export const FIELDS = "q status model tag version environment session cause trial flagged when since until min_cost max_cost min_seconds max_seconds only sort after".split(" ");
const holder = document.getElementById("list");
const knownIn = (element) => JSON.parse(element.querySelector("[data-known]").dataset.known);
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

function fieldsOf(query) {
  return Object.fromEntries(FIELDS.filter((name) => query.get(name)).map((name) => [name, query.get(name)]));
}

export function current() {
  const query = new URLSearchParams(location.search);
  return { fields: fieldsOf(query), selected: [...new Set(query.getAll("pick"))], known: knownIn(holder) };
}

export function addressOf(fields, selected, zone = new URLSearchParams(location.search).get("tz") || ownZone) {
  const query = new URLSearchParams(FIELDS.filter((name) => fields[name]).map((name) => [name, fields[name]]));
  if (fields.when || fields.since || fields.until) query.set("tz", zone);
  for (const id of selected) query.append("pick", id);
  return `/traces?${query}`.replace(/\?$/, "");
}

export async function fetchList(url) {
  const html = await (await request(url, { headers: { "x-part": "list" } })).text();
  const part = document.createElement("div");
  fill(part, html);
  const address = new URL(url, location.href);
  // A browser may know its zone by a name that the server does not.
  if (part.querySelector("#unknown-zone") && address.searchParams.get("tz") === ownZone) {
    address.searchParams.set("tz", new Date().toTimeString().replace(/.*GMT([+-]\d\d)(\d\d).*/, "$1:$2"));
    return fetchList(address.pathname + address.search);
  }
  return { url, part, known: knownIn(part), problem: part.querySelector("#problem")?.textContent };
}

let latest = 0;
export function show(list, remember = true) {
  latest += 1;
  const focused = holder.contains(document.activeElement) && document.activeElement.id;
  const wasOpen = holder.querySelector("#more")?.open;
  holder.replaceChildren(...list.part.childNodes);
  if (remember && list.url !== location.pathname + location.search) history.pushState(null, "", list.url);
  if (wasOpen) holder.querySelector("#more")?.setAttribute("open", "");
  if (focused) (document.getElementById(focused) ?? holder).focus();
  showSelection();
  document.dispatchEvent(new Event("listshown"));
}

async function go(url, remember) {
  const turn = ++latest;
  try {
    const list = await fetchList(url);
    if (turn === latest) show(list, remember);
  } catch (error) {
    say(error.message);
  }
}

const boxes = () => [...holder.querySelectorAll("tbody [name=pick]")];

function showSelection() {
  const { fields, selected: picked, known } = current();
  const selected = picked.filter((id) => !known.gone.includes(id));
  if (selected.length < picked.length) history.replaceState(null, "", addressOf(fields, selected));
  for (const box of boxes()) box.checked = selected.includes(box.value);
  const [all, bar] = ["#all", "#selection"].map((id) => holder.querySelector(id));
  if (all) {
    all.hidden = false;
    all.checked = boxes().every((box) => box.checked);
    all.indeterminate = !all.checked && boxes().some((box) => box.checked);
  }
  if (!bar) return;
  bar.hidden = !selected.length;
  holder.querySelector("#count").textContent = `${selected.length} selected`;
}

function tick(changed, on) {
  const { fields, selected, known } = current();
  const ids = changed.map((box) => box.value);
  const next = on ? [...new Set([...selected, ...ids])] : selected.filter((id) => !ids.includes(id));
  if (next.length > known.mostSelected) say(`At most ${known.mostSelected} runs can be selected.`);
  else history.replaceState(null, "", addressOf(fields, next));
  document.dispatchEvent(new Event("listshown"));
  showSelection();
}

holder.addEventListener("change", ({ target }) => {
  if (target.name === "pick") return tick([target], target.checked);
  if (target.id === "all") return tick(boxes(), target.checked);
  const { when, since, until } = target.form.elements;
  if (target === when) since.value = until.value = "";
  if (target === since || target === until) when.value = "";
  if (target.matches("select")) target.form.requestSubmit();
});

holder.addEventListener("submit", (event) => {
  event.preventDefault();
  const { selected } = current();
  if (event.submitter?.name === "format") {
    const query = new URLSearchParams([["format", event.submitter.value], ...selected.map((id) => ["pick", id])]);
    return location.assign(`/traces/download?${query}`);
  }
  const only = event.submitter?.name === "only";
  go(addressOf(only ? { sort: current().fields.sort, only: "selected" } : fieldsOf(new FormData(event.target)), selected));
});

// A link within the list takes along what was ticked since it was rendered.
holder.addEventListener("click", async (event) => {
  const link = event.target.closest("a");
  if (link?.pathname !== "/traces" || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await go(addressOf(fieldsOf(new URLSearchParams(link.search)), link.id === "unselect" ? [] : current().selected));
  if (link.closest("nav")) holder.scrollIntoView();
});

addEventListener("popstate", () => go(location.pathname + location.search, false));
addEventListener("pageshow", (event) => event.persisted && go(location.pathname + location.search, false));
showSelection();
// An address that was typed by hand names no zone, and means the reader's.
const { fields, selected } = current();
if (addressOf(fields, selected).includes("tz=") && !new URLSearchParams(location.search).get("tz")) {
  history.replaceState(null, "", addressOf(fields, selected));
  go(location.pathname + location.search);
}

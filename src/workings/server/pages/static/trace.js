// Loads a span when its row is opened, and keeps up with work that is still going.
import { fill, request, say } from "./site.js";

async function load(row) {
  const inside = row.querySelector(".inside");
  if ("loaded" in inside.dataset) return;
  inside.dataset.loaded = "";
  try {
    const url = `${row.closest("[data-trace]").dataset.trace}/spans/${encodeURIComponent(row.dataset.span)}`;
    fill(inside, await (await request(url)).text());
  } catch (error) {
    delete inside.dataset.loaded;
    say(error.message);
  }
}
document.addEventListener("toggle", ({ target }) => target.open && target.dataset.span && load(target), true);

function reveal() {
  const id = location.hash.slice(1);
  const target = id && document.getElementById(id);
  if (target) {
    const folded = target.closest("details");
    for (let each = folded; each; each = each.parentElement.closest("details")) each.open = true;
    if (folded) target.scrollIntoView({ block: "center" });
  } else if (id.startsWith("span-") && !new URLSearchParams(location.search).has("span")) {
    location.replace(`?span=${id.slice("span-".length)}#${id}`); // it is on another page of the waterfall
  }
}
addEventListener("hashchange", reveal);
reveal();

const rows = document.getElementById("rows");
const isReading = () => rows?.querySelector("details[open]") || rows?.contains(document.activeElement);

async function watch(notice) {
  try {
    const { done, text } = await (await request(notice.dataset.watch)).json();
    // A reload could put another flag under a reviewer's key.
    if (done && !isReading() && !("stays" in notice.dataset)) return location.reload();
    const words = done ? "It has ended. Reload the page to see the rest." : text;
    if (notice.textContent !== words) notice.textContent = words;
    if (done) return notice.classList.remove("busy");
    if (notice.dataset.rows && !document.hidden && !isReading()) {
      const html = await (await request(notice.dataset.rows)).text();
      if (!isReading()) fill(rows, html);
    }
  } catch (error) {
    notice.textContent = error.message;
  }
  setTimeout(watch, 1000, notice);
}
for (const notice of document.querySelectorAll("[data-watch]")) setTimeout(watch, 500, notice);

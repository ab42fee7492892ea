// What all pages share: requests, messages, local times, drop zones and forms that take a while.

let hiding;
export function say(message) {
  const toast = document.getElementById("toast");
  toast.textContent = message;
  toast.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => (toast.hidden = true), 9000);
}

/** As `fetch`, but a refusal throws an error with the server's own words. */
export async function request(url, options = {}) {
  let response;
  try {
    response = await fetch(url, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server cannot be reached. Check that it is running, then try again.");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.message ?? `The server answered with status ${response.status}.`);
}

/** Puts HTML that the server rendered into an element. Nothing else may set innerHTML. */
export function fill(element, html) {
  element.innerHTML = html;
  localise(element);
}

export function isTyping(event) {
  const inField = event.target.closest?.("input:not([type=checkbox]), textarea, select");
  return Boolean(inField) || event.ctrlKey || event.metaKey || event.altKey;
}

const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
function localise(within) {
  for (const time of within.querySelectorAll("time[datetime]")) {
    time.textContent = clock.format(new Date(time.dateTime));
  }
}
localise(document);

// A `.drop` label takes dropped files as if they were chosen in its input.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    const zone = event.target.closest?.(".drop") ?? document.querySelector(".drop");
    if (!zone || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", kind === "dragover");
    if (kind !== "drop") return;
    const input = zone.querySelector("input[type=file]");
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
}

// A button with `data-busy` shows those words until the next page comes.
document.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (event.defaultPrevented || !button?.dataset.busy) return;
  if (button.classList.contains("busy")) return event.preventDefault();
  const label = button.textContent;
  button.textContent = button.dataset.busy;
  button.classList.add("busy");
  const restore = () => {
    button.textContent = label;
    button.classList.remove("busy");
  };
  addEventListener("pageshow", restore, { once: true });
});

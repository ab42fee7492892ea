// Ctrl+Enter runs the query, and an example runs at a click. Back brings the query and its rows again.
import { fill, request, say } from "./site.js";

const box = document.getElementById("query");
const run = () => box.form.requestSubmit(document.getElementById("run"));
box.setSelectionRange(box.value.length, box.value.length);

box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  run();
});

for (const link of document.querySelectorAll("[data-example]")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    box.value = link.dataset.example;
    run();
  });
}

// A browser does not go back to the answer of a form. So its place in the history is made an ordinary one,
// which holds the query. The rows are not kept there: they may be deleted by then.
const result = document.getElementById("result");
if ("ran" in result.dataset) {
  history.replaceState({ query: box.value, hasRows: result.children.length > 0 }, "", "/sql");
} else if (history.state?.query) {
  box.value = history.state.query;
  if (history.state.hasRows) runAgain().catch((error) => say(error.message));
}

async function runAgain() {
  const response = await request("/sql", { method: "POST", body: new URLSearchParams({ query: box.value }) });
  const page = document.createElement("template");
  fill(page, await response.text());
  result.replaceChildren(...page.content.getElementById("result").childNodes);
}

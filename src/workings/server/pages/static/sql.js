// Ctrl+Enter runs the query, and an example runs at a click.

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

"""Whether a page can be read: by axe's rules, within its width, and with its words whole."""

from support import javascript

_BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.parentElement.closest("pre, code, textarea, svg")) continue;
    for (const word of node.data.matchAll(/(?<![^\\s])[A-Za-z]{2,14}(?![^\\s.,:])/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def installed_axe(folder):
    javascript.install(folder, "axe-core@4.14")
    return (folder / "node_modules/axe-core/axe.min.js").read_text()


def faults_of(page, axe):
    page.evaluate(
        "for (const each of document.querySelectorAll('main details:not([data-span])')) each.open = true"
    )
    page.evaluate(f"() => {{ if (!window.axe) {{ {axe} }} }}")
    found = page.evaluate("axe.run({preload: false, iframes: false, resultTypes: ['violations']})")[
        "violations"
    ]
    faults = [
        f"{each['id']}: {node['html'][:120]}"
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:2]
    ]
    faults += [f"broken word: {word}" for word in page.evaluate(_BROKEN_WORDS)]
    return faults + ["too wide"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")

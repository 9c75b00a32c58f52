// Updates the page in place. A reload would close its open sections and drop the focus.
const REFRESH_MS = 60_000;

function patch(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);

  const spare = [...shown.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const index = spare.findIndex((old) => old.nodeName === child.nodeName && old.id === child.id);
    if (index < 0) return child;
    const [kept] = spare.splice(index, 1);
    patch(kept, child);
    return kept;
  });
  for (const old of spare) old.remove();
  children.forEach((child, index) => {
    const there = shown.childNodes[index] ?? null;
    if (there !== child) shown.insertBefore(child, there);
  });
}

// A section moves when its verdict changes, and the reader moves with it.
function keepingPlace(change) {
  const focused = document.activeElement;
  const read = document.elementFromPoint(innerWidth / 2, innerHeight / 2)?.closest("section");
  const top = read?.getBoundingClientRect().top;
  change();
  focused?.focus({ preventScroll: true });
  if (scrollY && read?.isConnected) scrollBy(0, read.getBoundingClientRect().top - top);
}

async function refresh() {
  try {
    // fetch refuses an address that holds a username and password.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(REFRESH_MS / 2) });
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    keepingPlace(() => patch(document.querySelector("main"), fresh.querySelector("main")));
    document.title = fresh.title;
  } catch {
    document.getElementById("out-of-date").hidden = false;
    document.title = "out of date · Whitebox";
  }
}

setInterval(refresh, REFRESH_MS);

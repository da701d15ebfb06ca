// Utilities that all views share. Text enters the DOM only as text nodes, which prevents injection.

const STATUS_TIMEOUT_MS = 4000;

let statusTimer;

export const getElement = (id) => document.getElementById(id);

/** `role` and hyphenated names in `props` are attributes; the rest are properties. Skips falsy children. */
export function createElement(tagName, props = {}, ...children) {
  const element = document.createElement(tagName);
  for (const [name, value] of Object.entries(props)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.filter(Boolean));
  return element;
}

/** The URL is absolute, because fetch rejects a relative one that inherits the page's credentials. */
export const buildApiUrl = (path) => `${location.origin}${location.pathname}api/${path}`;

/** Return the response's JSON. An HTTP error is thrown as an Error with a `status` property. */
export async function fetchJson(method, path, content) {
  const body = JSON.stringify(content);
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(buildApiUrl(path), { method, headers, body }).catch(() => {
    throw new Error("The server cannot be reached, so nothing was saved.");
  });
  const result = await response.json();
  if (!response.ok) throw Object.assign(new Error(result.detail), { status: response.status });
  return result;
}

export function clearError() {
  getElement("error").textContent = "";
}

function clearStatus() {
  getElement("status").textContent = "";
}

export function showStatus(message) {
  clearError();
  getElement("status").textContent = message;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(clearStatus, STATUS_TIMEOUT_MS);
}

export function showError({ message }) {
  clearStatus();
  getElement("error").textContent = message[0].toUpperCase() + message.slice(1);
}

/** Wrap `task` so that the calls made during a run cause exactly one more run, with the latest input. */
export function coalesceCalls(task) {
  let activeRun;
  let isStale;
  async function runUntilCurrent() {
    while (isStale) {
      isStale = false;
      await task().catch(showError);
    }
    activeRun = undefined;
  }
  return () => {
    isStale = true;
    return (activeRun ??= runUntilCurrent());
  };
}

/** Render `text` with `spans` marked. A later span overrides an earlier one. Offsets count code points. */
export function renderHighlights(element, text, spans) {
  const codePoints = Array.from(text);
  const classNames = new Array(codePoints.length);
  for (const { start, end, className } of spans) classNames.fill(className, start, end);
  const fragment = document.createDocumentFragment();
  for (let start = 0, end = 1; start < codePoints.length; end++) {
    const className = classNames[start];
    if (end < codePoints.length && classNames[end] === className) continue;
    const segment = codePoints.slice(start, end).join("");
    fragment.append(className ? createElement("mark", { className }, segment) : segment);
    start = end;
  }
  element.replaceChildren(fragment);
}

export const formatPercent = (score) => `${Math.round(100 * score)}%`;
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Rendering a heading as a list item, and its evidence in the text.

import { createElement, formatPercent, renderHighlights } from "./common.js";

export const UNFAMILIAR_NOTICE = "This text is not in the model's language, so it gets only headings whose names are in it.";

/** `onSelect` is called when the heading is clicked or focused. */
export function createHeadingItem(heading, onSelect, leadingElements = [], trailingElements = []) {
  const { name, score, path, evidence, is_major: isMajor } = heading;
  const scoreBar = createElement("i");
  scoreBar.style.setProperty("--score", formatPercent(score ?? 0));
  const scoreContent = score === undefined ? ["added"] : [scoreBar, formatPercent(score)];
  const majorBadge = isMajor && createElement("span", { className: "major-badge" }, "major topic");
  const spans = [...(evidence?.phrases ?? []), ...(evidence?.words ?? [])];
  const uniqueTexts = [...new Map(spans.map(({ text }) => [text.toLowerCase(), text])).values()];
  const evidenceSummary = uniqueTexts.length ? `Evidence: ${uniqueTexts.join(", ")}` : "No word stands out";
  const button = createElement(
    "button",
    { className: "heading", onclick: onSelect, onfocus: onSelect },
    createElement("span", {}, createElement("b", {}, name), " ", majorBadge),
    createElement("span", { className: "score" }, ...scoreContent),
    path.length && createElement("small", {}, path.join(" › ")),
    createElement("small", { className: "evidence" }, evidenceSummary),
  );
  const className = heading.is_assigned === false ? "unassigned" : "";
  return createElement("li", { className }, ...leadingElements, button, ...trailingElements);
}

export function markSelectedItem(list, selectedIndex) {
  [...list.children].forEach((item, index) => {
    item.classList.toggle("selected", index === selectedIndex);
    item.querySelector(".heading").setAttribute("aria-current", index === selectedIndex);
  });
}

/** Render `text` with the heading's evidence in `field`, which is "title" or "text". */
export function renderEvidence(element, field, text, heading) {
  const { words = [], phrases = [] } = heading?.evidence ?? {};
  const spans = [
    ...words.map((span) => ({ ...span, className: "word" })),
    ...phrases.map((span) => ({ ...span, className: "phrase" })),
  ];
  renderHighlights(element, text, spans.filter((span) => span.field === field));
}

// The view that shows a clinical note's tagged sentences, and the rule behind each label.

import {
  clearError, coalesceCalls, createElement, fetchJson, formatPercent, getElement, renderHighlights,
} from "./common.js";

const UNFAMILIAR_NOTICE = "Not in the model's language, so not tagged";

const noteInput = getElement("note-input");
const noteHighlights = getElement("note-highlights");
let project;

export function openView(selectedProject) {
  project = selectedProject;
  return refreshTags();
}

const refreshTags = coalesceCalls(async () => {
  const text = noteInput.value;
  const note = await fetchJson("POST", `projects/${project.id}/tags`, { text });
  if (text !== noteInput.value) return;
  const codePoints = Array.from(text);
  const taggedSentences = note.sentences.filter(({ labels }) => labels.length);
  const listedSentences = note.sentences.filter((sentence) => sentence.labels.length || getNotices(sentence).length);
  renderHighlights(noteHighlights, text, taggedSentences.map((sentence) => ({ ...sentence, className: "phrase" })));
  clearError();
  const summary = note.labels.join(", ") || (note.unfamiliar ? UNFAMILIAR_NOTICE.toLowerCase() : "no labels");
  getElement("note-labels").textContent = text ? `This note: ${summary}` : "Tags appear as you type.";
  getElement("sentences").replaceChildren(...listedSentences.map((sentence) => createSentenceItem(sentence, codePoints)));
});

/** Return the messages that explain why a sentence is not tagged, or why a label is suppressed. */
function getNotices({ context, unfamiliar }) {
  if (unfamiliar) return [UNFAMILIAR_NOTICE];
  return context.flatMap(({ kind, cues }) =>
    cues.filter((cue) => cue.withheld).map(({ id }) => `${id} is not reported: ${kind.replace("_", " ")}`),
  );
}

function createLabelExplanation({ id, score, evidence }) {
  return createElement(
    "p",
    { className: "muted" },
    createElement("span", { className: "chip" }, `${id} ${formatPercent(score)}`),
    ` from ${evidence.words.map(({ text }) => text).join(", ") || "its context"}`,
    ...evidence.tags.map(({ text, rule }) => createElement("code", {}, `Rule for “${text}”: ${rule}`)),
  );
}

function createSentenceItem(sentence, codePoints) {
  const { start, end, labels } = sentence;
  const relativeSpans = labels
    .flatMap(({ evidence }) => evidence.words)
    .map((span) => ({ start: span.start - start, end: span.end - start, className: "word" }));
  const paragraph = createElement("p");
  renderHighlights(paragraph, codePoints.slice(start, end).join(""), relativeSpans);
  const notices = getNotices(sentence).map((notice) => createElement("p", { className: "muted" }, notice));
  return createElement("li", {}, paragraph, ...labels.map(createLabelExplanation), ...notices);
}

noteInput.oninput = () => {
  renderHighlights(noteHighlights, noteInput.value, []);
  refreshTags();
};

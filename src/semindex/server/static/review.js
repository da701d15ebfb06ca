// The view that reviews a batch's records. A decision is rendered only after the server has stored it.

import { attachAutocomplete } from "./autocomplete.js";
import { buildApiUrl, createElement, fetchJson, getElement, showError, showStatus } from "./common.js";
import { UNFAMILIAR_NOTICE, createHeadingItem, markSelectedItem, renderEvidence } from "./headings.js";

const HTTP_CONFLICT = 409;

const headingList = getElement("record-headings");
const headingInput = getElement("heading-input");
let project;
let batchId;
let recordQueue; // the records' indices in the file, in review order
let reviewedIndices; // the members of `recordQueue` that have a decision
let queueIndex;
let record;
let undoStack;
let selectedIndex = 0;
let lastAction = Promise.resolve();
let failureCount = 0;

/** Run actions in input order. A failure drops the queued ones, which assumed a different state. */
function enqueueAction(action) {
  const failureCountAtEnqueue = failureCount;
  lastAction = lastAction
    .then(() => failureCount === failureCountAtEnqueue && action())
    .catch((error) => {
      failureCount++;
      showError(error);
    });
  return lastAction;
}

export async function openView(selectedProject, options) {
  await lastAction;
  const queue = await fetchJson("GET", `batches/${options.batchId}/queue`);
  project = selectedProject;
  batchId = options.batchId;
  undoStack = [];
  recordQueue = queue.numbers;
  reviewedIndices = new Set(queue.reviewed);
  getElement("download").href = buildApiUrl(`batches/${batchId}/file`);
  const firstUnreviewed = recordQueue.findIndex((recordIndex) => !reviewedIndices.has(recordIndex));
  await loadRecord(Math.max(firstUnreviewed, 0));
}

const getRecordPath = (index = queueIndex) => `batches/${batchId}/records/${recordQueue[index]}`;
const findHeading = (id) => record.headings.find((heading) => heading.id === id);
const hasDecision = (heading) => "accepted" in heading;

async function loadRecord(newQueueIndex) {
  if (newQueueIndex < 0) return showStatus("This is the first record");
  if (newQueueIndex >= recordQueue.length) return showStatus("This is the last record");
  record = await fetchJson("GET", getRecordPath(newQueueIndex));
  queueIndex = newQueueIndex;
  selectedIndex = 0;
  renderRecord();
  scrollTo(0, 0);
  showStatus(record.document.title || record.document.id);
}

function renderRecord() {
  const { id, journal, year } = record.document;
  if (record.headings.some(hasDecision)) reviewedIndices.add(recordQueue[queueIndex]);
  else reviewedIndices.delete(recordQueue[queueIndex]);
  getElement("queue-position").textContent = `Record ${queueIndex + 1} of ${recordQueue.length}`;
  getElement("reviewed-count").textContent = `Least certain first. ${reviewedIndices.size} reviewed.`;
  getElement("record-source").textContent = [id, journal, year].filter(Boolean).join(" · ");
  getElement("record-notice").textContent = record.unfamiliar ? UNFAMILIAR_NOTICE : "";
  getElement("undo").disabled = !undoStack.length;
  headingList.replaceChildren(...record.headings.map(createReviewItem));
  moveSelection(0);
}

function createReviewItem(heading, index) {
  const { id, name, accepted } = heading;
  function createDecisionButton(decision, verb, symbol) {
    const isPressed = accepted === decision;
    const props = {
      className: `decision ${verb.toLowerCase()}`,
      "aria-label": `${verb} ${name}`,
      "aria-pressed": isPressed,
      onclick: () => enqueueAction(() => applyDecisions({ [id]: isPressed ? null : decision }, index)),
    };
    return createElement("button", props, symbol);
  }
  const buttons = [createDecisionButton(true, "Accept", "✓"), createDecisionButton(false, "Reject", "✕")];
  const item = createHeadingItem(heading, () => selectHeading(index), [], buttons);
  item.classList.toggle("rejected", accepted === false);
  return item;
}

function selectHeading(index) {
  selectedIndex = index;
  markSelectedItem(headingList, index);
  for (const field of ["title", "text"]) {
    renderEvidence(getElement(`record-${field}`), field, record.document[field], record.headings[index]);
  }
}

function moveSelection(step) {
  selectHeading(Math.max(Math.min(selectedIndex + step, record.headings.length - 1), 0));
  if (document.activeElement === headingInput) return;
  (headingList.querySelector(".selected .heading") ?? getElement("queue-position")).focus();
}

/** `decisions` maps heading ids to true (accept), false (reject) or null (clear). */
async function saveDecisions(decisions) {
  try {
    record = await fetchJson("PATCH", getRecordPath(), { revision: record.revision, verdicts: decisions });
  } catch (error) {
    if (error.status === HTTP_CONFLICT) {
      record = await fetchJson("GET", getRecordPath());
      undoStack = undoStack.filter((entry) => entry.queueIndex !== queueIndex);
      renderRecord();
    }
    throw error;
  }
}

/** Save `decisions`, push an undo entry, and select the heading at `nextIndex`. */
async function applyDecisions(decisions, nextIndex = selectedIndex) {
  const ids = Object.keys(decisions);
  if (!ids.length) return;
  const previousDecisions = Object.fromEntries(ids.map((id) => [id, findHeading(id)?.accepted ?? null]));
  // An added heading is absent before it is saved, and again after its decision is cleared.
  const nameBeforeSave = findHeading(ids[0])?.name;
  await saveDecisions(decisions);
  undoStack.push({ queueIndex, revision: record.revision, previousDecisions, selectedIndex });
  selectedIndex = nextIndex;
  renderRecord();
  const verb = { true: "accepted", false: "rejected", null: "cleared" }[decisions[ids[0]]];
  const description = ids.length > 1 ? `${ids.length} headings` : (nameBeforeSave ?? findHeading(ids[0]).name);
  showStatus(`Saved: ${verb} ${description}`);
}

async function undoLastChange() {
  const lastEntry = undoStack.at(-1);
  if (!lastEntry) return showStatus("Nothing to undo");
  if (lastEntry.queueIndex !== queueIndex) await loadRecord(lastEntry.queueIndex);
  record.revision = lastEntry.revision; // a later change from another tab then causes a conflict
  await saveDecisions(lastEntry.previousDecisions);
  undoStack.pop();
  const previousEntry = undoStack.findLast((entry) => entry.queueIndex === queueIndex);
  if (previousEntry?.revision === lastEntry.revision - 1) previousEntry.revision = record.revision;
  selectedIndex = lastEntry.selectedIndex;
  renderRecord();
  showStatus("Saved: undone");
}

function decideSelectedHeading(isAccepted) {
  const heading = record.headings[selectedIndex];
  return heading && applyDecisions({ [heading.id]: isAccepted }, selectedIndex + 1);
}

/** Accept the undecided headings that the model assigned, or reject all undecided headings. */
function decideRemainingHeadings(isAccepted) {
  const headings = record.headings.filter((heading) => !hasDecision(heading) && (heading.is_assigned || !isAccepted));
  return applyDecisions(Object.fromEntries(headings.map(({ id }) => [id, isAccepted])));
}

function addHeading(headingId) {
  const index = record.headings.findIndex(({ id }) => id === headingId);
  return applyDecisions({ [headingId]: true }, index < 0 ? record.headings.length : index);
}

const SHORTCUT_ACTIONS = {
  arrowdown: () => moveSelection(1),
  arrowup: () => moveSelection(-1),
  a: () => decideSelectedHeading(true),
  r: () => decideSelectedHeading(false),
  "shift a": () => decideRemainingHeadings(true),
  "shift r": () => decideRemainingHeadings(false),
  n: () => loadRecord(queueIndex + 1),
  p: () => loadRecord(queueIndex - 1),
  u: undoLastChange,
};
const BUTTON_SHORTCUTS = {
  "next-record": "n",
  "previous-record": "p",
  undo: "u",
  "accept-remaining": "shift a",
  "reject-remaining": "shift r",
};
for (const [id, shortcut] of Object.entries(BUTTON_SHORTCUTS)) {
  getElement(id).onclick = () => enqueueAction(SHORTCUT_ACTIONS[shortcut]);
}

addEventListener("keydown", (event) => {
  const { key, target, shiftKey, ctrlKey, metaKey, altKey } = event;
  if (getElement("review-view").hidden || ctrlKey || metaKey || altKey || target.matches("input, select")) return;
  const action = SHORTCUT_ACTIONS[(shiftKey ? "shift " : "") + key.toLowerCase()];
  const scrollsArticle = key.startsWith("Arrow") && target.matches("article");
  if (key === "/") headingInput.focus();
  else if (action && !scrollsArticle) enqueueAction(action);
  else return;
  event.preventDefault();
});

attachAutocomplete(
  () => project.id,
  (heading) => {
    headingInput.blur();
    enqueueAction(() => (heading ? addHeading(heading.id) : moveSelection(0)));
  },
);

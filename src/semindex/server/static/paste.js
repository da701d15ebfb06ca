// The view that suggests headings for a text as it is typed, and builds a PubMed query from them.

import { clearError, coalesceCalls, createElement, fetchJson, formatCount, getElement, showStatus } from "./common.js";
import { UNFAMILIAR_NOTICE, createHeadingItem, markSelectedItem, renderEvidence } from "./headings.js";

const FIELDS = ["title", "text"];

const headingList = getElement("paste-headings");
const queryOutput = getElement("query");
const checkedIds = new Set();
let project;
let selectedId;
let headings = [];
let indexedFields = {}; // the field values that the evidence offsets refer to

export function openView(selectedProject) {
  if (project?.id !== selectedProject.id) checkedIds.clear();
  project = selectedProject;
  getElement("query-builder").hidden = !project.is_mesh;
  return refreshHeadings();
}

const getInput = (field) => getElement(`${field}-input`);

const refreshHeadings = coalesceCalls(async () => {
  const fieldValues = Object.fromEntries(FIELDS.map((field) => [field, getInput(field).value]));
  const suggestion = await fetchJson("POST", `projects/${project.id}/headings`, fieldValues);
  headings = suggestion.headings;
  indexedFields = fieldValues;
  clearError();
  getElement("paste-notice").textContent = formatNotice(suggestion);
  headingList.replaceChildren(...headings.map(createSuggestionItem));
  renderSelection();
  renderQuery();
});

function formatNotice(suggestion) {
  if (suggestion.unfamiliar) return UNFAMILIAR_NOTICE;
  if (!suggestion.headings.length) return "Headings appear as you type.";
  const assignedCount = suggestion.headings.filter((heading) => heading.is_assigned).length;
  return `${formatCount(assignedCount, "likely heading")}. Choose one to see its evidence.`;
}

function createSuggestionItem(heading) {
  const { id, name } = heading;
  const checkbox = createElement("input", {
    type: "checkbox",
    checked: checkedIds.has(id),
    "aria-label": `Search for ${name}`,
    onchange() {
      if (checkbox.checked) checkedIds.add(id);
      else checkedIds.delete(id);
      renderQuery();
    },
  });
  const selectHeading = () => {
    selectedId = id;
    renderSelection();
  };
  return createHeadingItem(heading, selectHeading, project.is_mesh ? [checkbox] : []);
}

function renderSelection() {
  const index = headings.findIndex(({ id }) => id === selectedId);
  markSelectedItem(headingList, index);
  for (const field of FIELDS) {
    const { value } = getInput(field);
    const heading = value === indexedFields[field] ? headings[index] : null;
    renderEvidence(getElement(`${field}-highlights`), field, value, heading);
  }
}

function renderQuery() {
  const fieldTag = (getElement("major-only").checked ? "majr" : "mh") + (getElement("explode").checked ? "" : ":noexp");
  // PubMed has no escape for a quotation mark, and reads an asterisk as a wildcard even in quotes.
  const terms = headings
    .filter(({ id }) => checkedIds.has(id))
    .map(({ name }) => `"${name.replace(/["“”*]/g, "")}"[${fieldTag}]`);
  queryOutput.textContent = terms.join(` ${getElement("operator").value} `);
  getElement("copy-query").disabled = !terms.length;
}

for (const field of FIELDS) {
  getInput(field).oninput = () => {
    renderSelection();
    refreshHeadings();
  };
}
getElement("query-builder").onchange = renderQuery;
getElement("copy-query").onclick = async () => {
  getSelection().selectAllChildren(queryOutput);
  // The Clipboard API exists only in a secure context: localhost or HTTPS.
  await navigator.clipboard?.writeText(queryOutput.textContent);
  showStatus(navigator.clipboard ? "Copied the search" : "Selected the search: press Ctrl+C");
};

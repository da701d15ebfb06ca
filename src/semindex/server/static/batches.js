// The view that uploads and lists batches, and trains model versions from their decisions.

import {
  buildApiUrl, coalesceCalls, createElement, fetchJson, formatCount, getElement, showError, showStatus,
} from "./common.js";

const POLL_INTERVAL_MS = 300;

const learnButton = getElement("learn");
const versionSelect = getElement("version-select");
const uploadForm = getElement("upload-form");
const uploadProgress = getElement("upload-progress");
let project;
let maxUploadBytes;
let pollTimer;
let renderedRows; // list items, keyed by the JSON of their batch

export function openView(selectedProject, options) {
  project = selectedProject;
  maxUploadBytes = options.maxUploadBytes;
  renderedRows = new Map();
  getElement("training-data").href = buildApiUrl(`projects/${project.id}/training-data`);
  uploadForm.reset();
  renderVersions();
  return refreshBatches();
}

const refreshBatches = coalesceCalls(async () => {
  clearTimeout(pollTimer);
  const batches = await fetchJson("GET", `projects/${project.id}/batches`);
  renderBatches(batches);
  if (batches.some((batch) => !batch.is_ready && !batch.error)) pollTimer = setTimeout(refreshBatches, POLL_INTERVAL_MS);
});

/** An unchanged row stays in the DOM, so that it keeps the focus. */
function renderBatches(batches) {
  renderedRows = new Map(
    batches.map((batch) => {
      const key = JSON.stringify(batch);
      return [key, renderedRows.get(key) ?? createBatchRow(batch)];
    }),
  );
  const list = getElement("batch-list");
  const rows = [...renderedRows.values()];
  for (const row of [...list.children]) if (!rows.includes(row)) row.remove();
  for (const [index, row] of rows.entries()) if (!row.isConnected) list.insertBefore(row, list.children[index]);
}

function createBatchRow(batch) {
  const { id, name } = batch;
  const onclick = () => deleteBatch(id, name).catch(showError).then(refreshBatches);
  const deleteButton = createElement("button", { onclick, "aria-label": `Delete ${name}` }, "Delete");
  const nameLabel = createElement("span", {}, name);
  return createElement("li", { className: "row" }, nameLabel, ...createStatusElements(batch), deleteButton);
}

function createStatusElements(batch) {
  const { id, name, progress, error } = batch;
  const recordCountText = formatCount(batch.records, "record");
  const createLink = (text, props) =>
    createElement("a", { className: "button", "aria-label": `${text} ${name}`, ...props }, text);
  if (batch.is_ready) {
    return [
      createElement("span", { className: "muted" }, `${batch.reviewed.toLocaleString("en")} of ${recordCountText} reviewed`),
      createLink("Review", { href: `#${project.id}/review/${id}` }),
      createLink("Download", { href: buildApiUrl(`batches/${id}/file`), download: "" }),
    ];
  }
  if (error) return [createElement("span", { className: "batch-error", role: "alert" }, error)];
  return [
    createElement("progress", { value: progress, "aria-label": `Indexing ${name}` }),
    createElement("span", { className: "muted" }, recordCountText),
  ];
}

/** The listed count may be stale, so it is fetched again. The server rejects a stale `revision`. */
async function deleteBatch(id, name) {
  const { reviewed_count: reviewedCount, revision } = await fetchJson("GET", `batches/${id}/decisions`);
  if (reviewedCount && !confirm(`Delete ${name}, with the decisions on ${formatCount(reviewedCount, "record")}?`)) return;
  await fetchJson("DELETE", `batches/${id}?revision=${revision}`);
  showStatus(`Deleted ${name}`);
}

function renderVersions() {
  const options = project.versions.map(({ number, documents: documentCount, created }) => {
    const description = `Version ${number}: ${formatCount(documentCount, "record")}, ${created.slice(0, 10)}`;
    return createElement("option", { value: number }, number ? description : "The original model");
  });
  versionSelect.replaceChildren(...options);
  versionSelect.value = project.version;
  learnButton.hidden = !project.can_learn;
}

async function changeActiveVersion(method, path, content) {
  const targetProject = project; // the user may switch projects during the request
  learnButton.disabled = true;
  try {
    Object.assign(targetProject, await fetchJson(method, `projects/${targetProject.id}/${path}`, content));
    const { version } = targetProject;
    showStatus(version ? `Version ${version} is in use` : "The original model is in use");
  } catch (error) {
    showError(error);
  }
  learnButton.disabled = false;
  renderVersions();
}

function uploadSelectedFile() {
  const [file] = getElement("file-input").files;
  if (!file) return;
  const encoding = getElement("encoding").value;
  uploadForm.reset(); // every option applies to one file only
  if (file.size > maxUploadBytes) {
    showError({ message: `A file may have up to ${maxUploadBytes / 1e6} MB; compress or split it.` });
    return;
  }
  const request = new XMLHttpRequest(); // fetch cannot report upload progress
  const query = new URLSearchParams({ name: file.name, encoding });
  request.open("POST", buildApiUrl(`projects/${project.id}/batches?${query}`));
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => (uploadProgress.value = loaded / (total || 1));
  request.onloadend = () => {
    uploadProgress.hidden = true;
    if (request.status === 200) showStatus(`Received ${file.name}`);
    else showError({ message: request.response?.detail ?? "The file could not be sent." });
    refreshBatches();
  };
  uploadProgress.hidden = false;
  request.send(file);
}

learnButton.onclick = () => {
  showStatus("Learning…");
  changeActiveVersion("POST", "versions");
};
versionSelect.onchange = () => changeActiveVersion("PUT", "version", { number: Number(versionSelect.value) });
getElement("file-input").onchange = uploadSelectedFile;

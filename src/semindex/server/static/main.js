// The router. The URL fragment selects the project, the view and the batch: #PROJECT/VIEW/BATCH.

import * as batches from "./batches.js";
import { clearError, createElement, fetchJson, getElement, showError } from "./common.js";
import * as notes from "./notes.js";
import * as paste from "./paste.js";
import * as review from "./review.js";

const VIEWS = { paste, batches, review, notes };

function resolveViewName(project, requestedView) {
  if (project.kind === "notes") return "notes";
  return ["batches", "review"].includes(requestedView) ? requestedView : "paste";
}

function renderHeader(projects, project, viewName) {
  getElement("project-select").replaceChildren(...projects.map(({ id }) => createElement("option", {}, id)));
  getElement("project-select").value = project.id;
  document.querySelector("nav").hidden = viewName === "notes";
  const activeTab = viewName === "paste" ? "paste" : "batches";
  for (const tab of ["paste", "batches"]) {
    getElement(`${tab}-tab`).href = `#${project.id}/${tab}`;
    getElement(`${tab}-tab`).setAttribute("aria-current", tab === activeTab);
  }
}

async function renderRoute() {
  const { projects, upload_bytes: maxUploadBytes } = await fetchJson("GET", "projects");
  const [projectId, requestedView, batchId] = decodeURIComponent(location.hash.slice(1)).split("/");
  const project = projects.find(({ id }) => id === projectId) ?? projects[0];
  const viewName = resolveViewName(project, requestedView);
  renderHeader(projects, project, viewName);
  clearError();
  for (const name in VIEWS) getElement(`${name}-view`).hidden = name !== viewName;
  await VIEWS[viewName].openView(project, { batchId: Number(batchId), maxUploadBytes }).catch((error) => {
    getElement(`${viewName}-view`).hidden = true;
    throw error;
  });
}

getElement("project-select").onchange = ({ target }) => (location.hash = target.value);
onhashchange = () => renderRoute().catch(showError);
onhashchange();

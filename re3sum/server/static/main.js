// Start-up, and routing between the views.

import { createLoader, fetchJson, showError } from "./api.js";
import { enterArchiveView } from "./archive.js";
import { enterBrowseView, leaveBrowseView } from "./browse.js";
import { getElement } from "./dom.js";
import { enterInspectView, inspectRow, renderModelInfo } from "./inspect.js";
import { enterReviewView, leaveReviewView } from "./review.js";
import { saveState } from "./session.js";

const VIEWS = { inspect: enterInspectView, review: enterReviewView, archive: enterArchiveView, browse: enterBrowseView };

function renderRoute() {
  const [path, queryString] = location.hash.split("?");
  const activeView = Object.keys(VIEWS).find((view) => path === `#${view}`) ?? "inspect";
  leaveBrowseView();
  leaveReviewView();
  showError("");
  for (const view of Object.keys(VIEWS)) {
    getElement(`${view}-view`).hidden = view !== activeView;
    getElement(`${view}-link`).ariaCurrent = view === activeView ? "page" : null;
  }
  scrollTo(0, 0);
  VIEWS[activeView](new URLSearchParams(queryString));
}

async function setUpSampleButton() {
  const { total } = await fetchJson("examples?count=1").catch(() => ({ total: 0 }));
  getElement("sample").hidden = !total;
  getElement("sample").onclick = () =>
    fetchJson(`examples?count=1&start=${Math.floor(Math.random() * total)}`)
      .then(({ rows }) => rows.forEach(inspectRow))
      .catch((error) => showError(error.message));
}

const startApp = createLoader(getElement("login"), {
  fetchData: () => fetchJson("model"),
  render(model) {
    getElement("login").hidden = true;
    document.body.classList.toggle("read-only", model.read_only);
    renderModelInfo(model);
    renderRoute();
    window.onhashchange = renderRoute;
    setUpSampleButton();
  },
});

history.scrollRestoration = "manual"; // The browser would restore the position before the rows have loaded.
getElement("login").onsubmit = (event) => {
  event.preventDefault();
  saveState("token", getElement("token").value.trim());
  startApp();
};
startApp();

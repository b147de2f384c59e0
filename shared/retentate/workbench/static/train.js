// One train: its report follows each analysis, and its forms are sent without leaving the page.
import "./vega.js";
import "./rows.js";
import { drawChart } from "./charts.js";
import { fieldsOf } from "./live.js";
import { $, ask } from "./page.js";
import { keepFresh } from "./refreshing.js";

const [frame, past, zone, chosen, appending, recording] = ["report", "past", "drop", "files", "append", "record"].map((id) => $(`#${id}`));
let shownAnalysis = $("#standing").dataset.analysed;
let shownChart = "";

function draw() {
  const { analysed } = $("#standing").dataset;
  if (analysed && analysed !== shownAnalysis) {
    shownAnalysis = analysed;
    frame.hidden = $("#saved-report").hidden = false;
    // Setting its src would add a step to the browser's history.
    frame.contentWindow.location.replace(frame.dataset.address);
  }
  const { chart } = $("#judgement").dataset;
  past.hidden = !chart;
  if (chart && chart !== shownChart) drawChart(past, JSON.parse(chart));
  shownChart = chart;
}

const refresh = keepFresh(draw);
draw();

/** Runs `work`, and says in the form how it went. Returns whether it did. */
async function telling(form, work) {
  const said = $(".said", form);
  const say = (text, isFault = false) => {
    said.textContent = text;
    said.classList.toggle("error", isFault);
  };
  if (form.ariaBusy) {
    say("The last request is still running. Wait until it is done, and then try again.", true);
    return false;
  }
  form.ariaBusy = "true";
  say("Working…");
  const reply = await work(say).catch((error) => ({ said: error.message, is_refused: true }));
  await refresh();
  say(reply.said, Boolean(reply.is_refused));
  form.ariaBusy = null;
  return !reply.is_refused;
}

const post = (form, body = fieldsOf(form)) => ask(form.getAttribute("action"), { method: "POST", body });

function append(files) {
  if (!files.length) return;
  telling(appending, async (say) => {
    const { address } = await ask(`${document.body.dataset.root}/drops`, { method: "POST" });
    for (const file of files) {
      say(`Sending ${file.name}…`);
      await ask(`${address}/file?${new URLSearchParams({ path: file.name })}`, { method: "PUT", body: file });
    }
    say("Reading and analysing…");
    const fields = fieldsOf(appending);
    fields.set("drop", address.split("/").pop());
    return post(appending, fields);
  });
}

$("#choose").onclick = () => chosen.click();
chosen.onchange = () => {
  append([...chosen.files]);
  chosen.value = "";
};
chosen.onchange(); // Files may have been chosen before this script arrived.
addEventListener("dragover", (event) => {
  event.preventDefault();
  zone.classList.add("over");
});
addEventListener("dragleave", () => zone.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  zone.classList.remove("over");
  const hasFolder = [...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory);
  if (hasFolder) telling(appending, () => Promise.reject(new Error("A folder cannot be dropped here. Drop its files, or a zip of it.")));
  else append([...event.dataTransfer.files]);
});

function showNote() {
  const { event, note } = recording.elements;
  note.parentElement.hidden = Boolean(event.value);
}
recording.addEventListener("change", showNote);
showNote();

$(".train").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form === appending) return;
  if ((await telling(recording, () => post(form))) && form === recording) {
    form.reset();
    showNote();
  }
});

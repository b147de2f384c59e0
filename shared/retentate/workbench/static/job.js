// Follows a job. When it ends, its page leads to the result or says what went wrong.
import { $, ask } from "./page.js";

const job = $("#job");
while (job) {
  let pause = 300;
  try {
    const state = await ask(job.dataset.address);
    if (state.done) {
      location.reload();
      break;
    }
    $("progress", job).value = state.progress;
    if ($("p", job).textContent !== state.step) $("p", job).textContent = state.step;
  } catch (error) {
    [$("p", job).textContent, pause] = [`${error.message} Trying again…`, 2000];
  }
  await new Promise((resume) => setTimeout(resume, pause));
}

// What the policy does: the overview, its rollouts, and its success.

const MOST_SUCCESS_ROWS = 40; // of an evaluation's tasks; the rest are folded away

const interval = (score) => score.interval.map((end) => percent(end, 1)).join(" to ");

function tile(value, label, remark) {
  return html("div.tile", html("b", value), html("span", label), remark && html("small", remark));
}

function headline(run, main) {
  if (!main) {
    return html("div.headline.absent", html("b", run.finished ? "Not evaluated" : "Unfinished"),
      html("span", run.finished ? "Only rollouts can tell whether a policy works."
        : `It has reached the ${run.stage} stage.`));
  }
  return html("div.headline",
    html("b", percent(main.success, 1).replace(".0", "")),
    html("span", `success in ${counted(main.episodes, "episode")}`),
    html("small", quoted(main.title), html("br"), `95% interval: ${interval(main)}`));
}

function overviewPanel(run) {
  const { settings } = run, last = run.training.at(-1);
  const main = run.evaluations.find((evaluation) => !evaluation.control);
  const cameras = settings.network.camera_count;
  return [
    html("div.overview", headline(run, main), html("div.tiles",
      tile(whole(main?.evaluations ?? run.network_evaluations), "network evaluations",
        run.fits_flow ? "a chunk, by TOPS" : "a chunk, by flow matching"),
      tile(whole(settings.network.task_count), settings.network.task_count > 1 ? "tasks" : "task",
        counted(settings.episodes ?? 0, "demonstration")),
      tile(last ? duration(last.seconds) : "–", "of training",
        counted(last?.updates ?? 0, "update")),
      tile(run.parameters ? shortNumber(run.parameters) : "–", "parameters",
        cameras ? counted(cameras, "camera") : "state alone"))),
    run.notes.length > 0 && html("ul.notes", run.notes.map((note) => html("li", note))),
  ];
}

function evaluationTitle(evaluation) {
  return [evaluation.control && html("span.badge", "Control"), quoted(evaluation.title)];
}

function clip({ address, task, instruction, success }, isControl) {
  const video = html("video", { src: address, loop: "", playsinline: "" });
  video.muted = true;
  video.controls = matchMedia("(prefers-reduced-motion: reduce)").matches;
  video.autoplay = !video.controls;
  video.onclick = () => video.controls || (video.paused ? video.play() : video.pause());
  video.onerror = () => video.replaceWith(missing("This browser cannot play the clip."));
  const look = isControl ? "plain" : success ? "good" : "bad";
  return html("figure.clip", video, html("figcaption",
    html("q", quoted(instruction || taskName(task))),
    html("small", html(`b.${look}`, success ? "Succeeded" : "Failed"),
      instruction && instruction !== task && [" · ", quoted(taskName(task))])));
}

function rolloutsPanel(run) {
  const filmed = run.evaluations.filter((evaluation) => evaluation.videos.length);
  if (!filmed.length) return missing("No evaluation of this run has videos.");
  return filmed.map((evaluation) => figure(evaluationTitle(evaluation),
    html("div.clips", evaluation.videos.map((video) => clip(video, evaluation.control)))));
}

function successRow(name, score, look) {
  return {
    name,
    marks: [trackSpan(...score.interval, look), trackPoint(score.success, look)],
    figure: [percent(score.success), html("small", `${score.successes}/${score.episodes}`)],
  };
}

function successRemarks(evaluation) {
  const { control, score, other_tasks, refused_instructions, refused_observations } = evaluation;
  return [
    control && "Here low is good. The instructions are swapped between tasks, so a policy that "
      + "listens does something else, and fails. ",
    other_tasks > 0 && `In ${counted(other_tasks, "episode")} it did another task instead. `,
    score !== undefined && `The mean score is ${fixed(score, 2)}. `,
    refused_instructions > 0
      && `${counted(refused_instructions, "refused instruction")} counted against it. `,
    refused_observations > 0
      && `${counted(refused_observations, "episode")} ended at a refused observation. `,
  ].filter(Boolean);
}

function successFigure(evaluation) {
  const look = evaluation.control ? "plain" : "good", remarks = successRemarks(evaluation);
  const isLong = evaluation.tasks.length > MOST_SUCCESS_ROWS;
  const tasks = isLong ? evaluation.tasks.toSorted((a, b) => a.success - b.success)
    : evaluation.tasks;
  const rows = tasks.map((task) => successRow(quoted(taskName(task.task)), task, look));
  const total = { ...successRow("All tasks", evaluation, look), isTotal: true };
  return figure(evaluationTitle(evaluation),
    trackRows(tasks.length === 1 ? rows : [total, ...rows.slice(0, MOST_SUCCESS_ROWS)], percent),
    isLong && html("details",
      html("summary", `Weakest first. Show the other ${whole(rows.length - MOST_SUCCESS_ROWS)}`),
      trackRows(rows.slice(MOST_SUCCESS_ROWS), percent)),
    remarks.length > 0 && html("p.remarks", remarks));
}

function successPanel(run) {
  if (run.evaluations.length) return html("div.figures", run.evaluations.map(successFigure));
  if (!run.finished) return missing("This run has no policy to evaluate yet.");
  return missing("This policy has not been evaluated. ", html("code", "tops eval"), " and ",
    html("code", "python -m tops.eval"), " leave their results here.");
}

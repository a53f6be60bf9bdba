"""The actions that give a result: from the data alone, or from the editor's model."""

import json
import pprint
from typing import Any

import latentia
from latentia._progress import progress_bar
from latentia.exceptions import InputError
from latentia.gui.bench import files
from latentia.gui.bench.script import Script, call, literal

_ONE_SCAN = "A model follows one scan of the pixels. “Fit” joins four, for smoother borders."
_FELL = "It fell: {} does not seek its maximum. “Undo”, under “Model”, brings the start back."


def _sides(script: Script) -> list[str]:
    return [f"{name}={name}" for name in ("covariates", "labels") if name in script]


def _begin(script: Script, choice: dict[str, Any] | None = None) -> None:
    """Have the data at hand, and no earlier result."""
    if "_file" not in script:
        raise InputError("Open a table or an image first, or simulate a series.")
    if choice and "table" in script:
        files.choose(script, choice)
    script.keep(files.OF_DATA)


def _finish(script: Script, kind: str) -> None:
    result = script["result"]
    if kind in ("chain", "population"):
        script.run(
            "chains = " + ("[result]" if kind == "chain" else "list(result.individuals.values())"),
            "states = np.concatenate([own.probs for own in chains]).argmax(axis=1)",
        )
        files.show_series(script)
    files.score(script)
    if result is not None:
        script.say("Summary", result.summary())
        script.show(findings=list(getattr(result, "best", result).findings))
        vars(result).pop("individuals", None)  # a population's cache, which cannot be pickled
    script.show(result=kind)


def _fitted(script: Script) -> dict[str, Any]:
    """The result's model, for the editor."""
    model = script["result"].model
    if "data" in script:
        fit = {"columns": script["_choice"]["columns"], "reading": files.remembered(script)}
        model = model.with_table("fit", fit)
    return model.raw


def fit(script: Script, choice: dict, options: dict, population: bool) -> dict[str, Any] | None:
    _begin(script, choice)
    if not (population and choice["by"]):
        script.run("result = " + call("latentia.fit", "data", *_sides(script), **options))
        _finish(script, "chain")
        return _fitted(script)
    sides, by = _sides(script), literal(choice["by"])
    script.run(f"names = pd.Index(frame[{by}].unique(), name={by})")
    if choice["covariates"]:
        split = "latentia.population.sources.sorted_covariates(covariates, names)"
        script.run("import latentia.population.sources", f"steady, changing = {split}")
        sides[:1] = ["covariates=steady", "row_covariates=changing"]
    data = "dict(zip(names, data))"
    script.run("result = " + call("latentia.fit_population", data, *sides, **options))
    # A pickled population cannot work these out, so they are made now.
    script.run("result.names = names", "parameters, unshrunk = result.parameters, result.unshrunk")
    _finish(script, "population")
    return _fitted(script)


def segment(script: Script, options: dict[str, Any]) -> dict[str, Any]:
    _begin(script)
    script.run("result = " + call("latentia.segment", "image", **options), "states = result.labels")
    _finish(script, "regions")
    return _fitted(script)


def fit_subjects(script: Script, models: list[str], subject: str, options: dict) -> None:
    script.keep(files.OF_FILE)
    file, named = script["_file"], models if len(models) > 1 else models[0]
    script.run(
        "trials = "
        + call("latentia.read_table", literal(file["path"]), by=subject, **file["reading"]),
        "result = "
        + call("latentia.fit_subjects", "trials", literal(named), subject=subject, **options),
    )
    _finish(script, "subjects")


def _define(script: Script, raw: dict[str, Any]) -> None:
    literal(raw := json.loads(json.dumps(raw, default=str)))  # a file's notes may hold dates
    tables = pprint.pformat(raw, width=86, sort_dicts=False).replace("\n", "\n    ")
    script.run(f"model = latentia.pmc.PMCModel.from_dict(\n    {tables}\n)")


def simulate(script: Script, raw: dict, n: int | None, seed: int, path: str) -> None:
    """Draw a table from the model, and open it like any other."""
    _define(script, raw)
    model, saved = script["model"], raw.get("fit", {})
    if driven := [each.name for each in model.design.covariates]:
        if "covariates" not in script:
            raise InputError(f"Open a table, and choose its covariates: {', '.join(driven)}.")
        rows = files.whole(script, "covariates")
        script.run(f"given = {rows}.iloc[:{literal(n)}].reset_index(drop=True)")
    names = saved.get("columns") or (["Y"] if model.d == 1 else [f"Y{c}" for c in range(model.d)])
    truth = next(
        name for name in ("X" + "_" * n for n in range(model.d + 1)) if name not in names + driven
    )
    script.run(
        "x, y = "
        + call(
            "latentia.pmc.simulate", "model", *["covariates=given"] * bool(driven), N=n, seed=seed
        ),
        f"table = pd.DataFrame(y, columns={literal(names)})",
        *(
            f"table = table.replace({literal({name: dict(enumerate(words))})})"
            for name, words in zip(names, model.categories, strict=True)
            if words
        ),
        "table = table.join(given)" * bool(driven),
        f"table.insert(0, {literal(truth)}, x)",
        f"latentia.io.write_table(table, {literal(path)})",
    )
    script.keep(["_script"])
    files.read_table(script, path, {}, {})
    truth, *written = script["_file"]["names"]
    guess = {"truth": truth, "columns": written[: model.d], "covariates": written[model.d :]}
    script.show(file=script["_file"] | {"guess": guess})


def _apply(script: Script, model: str, scratch: str) -> None:
    if "image" in script:
        script.run(
            "y = latentia.pmc.images.Scanned(model, image)" * ("y" not in script),
            f"states, probs, log_lik = latentia.pmc.classify_image({model}, image)",
        )
        script.say("Summary", f"Log-likelihood {script['log_lik']:.2f}.\n{_ONE_SCAN}")
        return _finish(script, "pixels")
    if len(chosen := script["_choice"]["columns"]) != script[model].d:
        raise InputError(f"the model has {script[model].d} channel(s), not {len(chosen)}")
    known = script[model].table("fit").get("columns", ())
    if known != chosen and sorted(known) == sorted(chosen):
        raise InputError(f"choose the data columns in the model's order: {', '.join(known)}")
    script.run(
        f"{model}.with_table('fit', {literal({'columns': chosen})}).save({literal(scratch)})",
        "result = " + call("latentia.load", literal(scratch), "data", *_sides(script)),
    )
    _finish(script, "chain")


def classify(script: Script, raw: dict, choice: dict | None, scratch: str) -> None:
    _begin(script, choice)
    _define(script, raw)
    _apply(script, "model", scratch)


def estimate(
    script: Script, raw: dict, choice: dict | None, scratch: str, algorithm: str, settings: dict
) -> dict[str, Any]:
    _begin(script, choice)
    _define(script, raw)
    observed = call("latentia.pmc.observe", "model", "data", *_sides(script))
    script.run(
        f"y = {'latentia.pmc.images.Scanned(model, image)' if 'image' in script else observed}"
    )
    estimator = {name: f"latentia.pmc.{name}" for name in ("ice", "sem", "mle")}[algorithm]
    with progress_bar(None) as report:

        def progress(iteration: int, most: int, log_lik: float, tag: str) -> None:
            report(f"{tag} iteration {iteration + 1} of {most}, log-likelihood {log_lik:.2f}")

        code = call(estimator, "model", "y", *[literal(settings)] * bool(settings))
        script.run(f"fitted, trace = {code}", progress_cb=progress)
    _apply(script, "fitted", scratch)
    trace: latentia.pmc.IceTrace = script["trace"]
    start = trace.log_liks[0]
    end = script["log_lik"] if "image" in script else script["result"].log_lik
    lines = [
        f"{algorithm.upper()}: {len(trace)} iteration{'s' * (len(trace) > 1)}; {trace.reason}.",
        f"The log-likelihood went from {start:.2f} to {end:.2f}.",
        *[_FELL.format(algorithm.upper())] * (algorithm != "mle" and end < start - 0.01),
        *map(str, trace.degenerate or ()),
    ]
    script.say("Estimation", "\n".join(lines))
    return script["fitted"].raw

"""The library's messages name options of Python and of the commands. The page names its fields."""

import re

READING = {"sep": "Separator", "decimal": "Decimal mark", "encoding": "Encoding", "sheet": "Sheet"}
USUAL_SETTINGS = {
    "fit_margins": "Estimate the margins too",
    "candidates": "Copulas to choose among",
    "max_iter": "Most iterations",
    "selection_criterion": "Criterion for copulas",
    "init": "Start from",
    "n_starts": "Number of starts",
}
SETTINGS = USUAL_SETTINGS | {
    "return_best_iterate": "Return the likeliest iterate",
    "tol": "Tolerance",
    "patience": "Falls before stopping",
    "margin_selection_rule": "Criterion for margins",
    "copula_margins": "Margins under the copulas",
    "kmeans_seed": "Seed of k-means",
    "multistart_seed": "Seed of the starts",
    "multistart_jitter": "Jitter of the starts",
    "multistart_families": "Families of the starts",
    "multistart_workers": "Processes",
    "sem_seed": "Seed of SEM",
    "burn_in": "Burn-in",
    "missingness": "Mechanism of the gaps",
    "missing_strategy": "Treatment of gaps",
    "missing_draws": "Draws for gaps",
    "missing_seed": "Seed for gaps",
    "gap_nodes": "Nodes for gaps",
}
_COPULAS, _MISSING = "“Copulas to try” (under “More of the model”)", "“Codes for a missing value”"
# Patterns and their replacements. A space also matches the end of a line.
_PHRASES = {
    r"^model: ": "",
    r"fit with copulas=None \(--copulas none\)": f"choose none in {_COPULAS}",
    r'take copulas="VAR" (.*) or None': rf"take VAR \1 or none in {_COPULAS}",
    r'copulas="VAR"': f"VAR in {_COPULAS}",
    r"mark it so \(--missing (\S+)\)": rf"enter \1 in {_MISSING}",
    r"give zeros a probability with atoms=0, or mark them as missing": (
        f"choose other margins, or enter 0 in {_MISSING}"
    ),
    r"give (it|inf or -inf) to the missing option": rf"enter \1 in {_MISSING}",
    r"give the codes": "list the table's own words, in that order, in the column's “codes”",
    r"mark missed trials as such": "any others in “Codes for a missed response”",
    r"set the dayfirst option on or off": "choose their order in “Dates” (under “More columns”)",
    r"the column, sep or decimal option": "“Data columns”, “Separator” or “Decimal mark”",
    r"the column option": "“Data columns”",
    **{f"the {key} option": f"“{label}”" for key, label in READING.items()},
    r"give the data a time index \(--time\) (with the steps that were fitted).*": (
        r"choose a “Time” column \1"
    ),
    r"standard_errors\(\)": "“Standard errors”, under “Analyse”,",
    r"\boutliers\(\)": "“Find outliers”",
    r"it is `pooled`": "untick “Each ID has its own parameters” to fit it",
    r"set fit_margins \(--fit-margins\)": "tick fit_margins",
    r"after max_iter = ": "at its limit of ",
    # A setting that is a plain word is known by its place; a file's key, such as ice.tol, stays.
    **{
        rf"(?<![\w.'\"]){key}\b" if "_" in key else rf"(?<=[Ss]ettings:\s){key}\b": f"“{label}”"
        for key, label in SETTINGS.items()
    },
}


def reworded(text: str) -> str:
    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern.replace(" ", r"\s+"), replacement, text)
    return text

# The paths, input functions and params of the rules in report.smk.

REPORT = f"{RESULTS}/report"
REPORT_PAGE = f"{RESULTS}/report.html"
SWEEP_POINT = f"{WORK}/sweep/{{setting}}-{{value}}.parquet"

# By the names that `CorpusArtifacts` reads them under.
CORPUS_ARTIFACTS = {
    "verdict": "verdict.json",
    "overview": "paper.json",
    "sessions": "sessions.parquet",
    "episodes": "episodes.parquet",
    "selection": "selection.parquet",
    "fold_selection": "fold_selection.parquet",
    "evaluation": "evaluation.parquet",
    "summary": "work/summary.parquet",
    "exclusions": "work/exclusions.parquet",
    "policy_ecr": "work/policy_ecr.parquet",
    "policy_sr": "work/policy_sr.parquet",
    "table3": "work/table3.parquet",
    "report_data": "work/report_data.json",
}
# Absent from a `decisions` corpus.
TIMELINE_ARTIFACTS = {
    "policy": "policy.json",
    "candidate": "policy_candidate.json",
    "effects": "effects.parquet",
    "bank": "work/bank.json",
}


def select_artifacts(*names):
    """Return an input function for those of the named artifacts that a job's corpus has."""

    def list_paths(wildcards):
        has_timeline = wildcards.corpus in TIMELINE_CORPORA
        directory = CORPUS.format(corpus=wildcards.corpus)
        paths = {}
        for name in names:
            if name in CORPUS_ARTIFACTS:
                paths[name] = f"{directory}/{CORPUS_ARTIFACTS[name]}"
            elif has_timeline and name in TIMELINE_ARTIFACTS:
                paths[name] = f"{directory}/{TIMELINE_ARTIFACTS[name]}"
            elif has_timeline:
                paths[name] = list_shards(name)(wildcards)
        return paths

    return list_paths


def list_sweep_points(corpus):
    """Return a path for each swept value of a setting, and for its configured value."""
    return [
        SWEEP_POINT.format(corpus=corpus, setting=setting, value=float(value))
        for setting, values in CONFIG.sweep
        if values and (setting == "discount" or corpus in TIMELINE_CORPORA)
        for value in sorted({*values, getattr(SETTINGS[corpus], setting)})
    ]


def get_corpus_config(wildcards):
    return {
        "format": CORPORA[wildcards.corpus].format,
        "has_timeline": wildcards.corpus in TIMELINE_CORPORA,
        "settings": SETTINGS[wildcards.corpus].model_dump(mode="json"),
        "seed": CONFIG.seed,
    }


def list_report_file_patterns(parts):
    """Return patterns for the existing figures and tables in these subdirectories of REPORT."""
    patterns = []
    for part in parts:
        # A file that a user added has no caption, and must not match.
        captions = Path(REPORT, part, "captions")
        if files := [f"{path.parent.name}/{path.stem}" for path in captions.glob("*/*.html")]:
            patterns.append(f"{{part,{match_any([part])}}}/{{file,{match_any(files)}}}")
    return patterns
